"""The float64 samples of PyTorch's own module and operator tests, as (name, function, inputs)."""

import warnings

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

warnings.simplefilter("ignore")


def _on_leaves(function, args, kwargs):
    """`function` of just the tensors that require grad, and those tensors."""
    flat, shape = tree_flatten((args, kwargs))
    varied = [i for i, x in enumerate(flat) if isinstance(x, torch.Tensor) and x.requires_grad]

    def call(*inputs):
        given = dict(zip(varied, inputs, strict=False))
        args, kwargs = tree_unflatten([given.get(i, x) for i, x in enumerate(flat)], shape)
        results = tree_flatten(function(*args, **kwargs))[0]
        return tuple(y for y in results if isinstance(y, torch.Tensor))

    return call, [flat[i].detach().requires_grad_() for i in varied]


def module_calls():
    """(name, module, args, kwargs) for each sample, in train mode and, where it differs, in eval."""
    from torch.testing._internal.common_modules import module_db

    for info in module_db:
        for training in (True, False) if info.train_and_eval_differ else (True,):
            torch.manual_seed(0)
            samples = info.module_inputs_func(
                info, device="cpu", dtype=torch.float64, requires_grad=True, training=training
            )
            for number, sample in enumerate(samples):
                if sample.forward_input is None:
                    continue
                module = info.module_cls(
                    *sample.constructor_input.args, **sample.constructor_input.kwargs
                )
                module.double().train(training)
                args, kwargs = sample.forward_input.args, sample.forward_input.kwargs
                if info.is_lazy:
                    with torch.no_grad():
                        module(*args, **kwargs)
                yield (
                    f"{info.formatted_name}_{'train' if training else 'eval'}_{number}",
                    module,
                    args,
                    kwargs,
                )


def modules():
    for name, module, args, kwargs in module_calls():
        call, inputs = _on_leaves(module, args, kwargs)
        # As PyTorch's tests do it: the module reaches its parameters by itself.
        if inputs := inputs + list(module.parameters()):
            yield name, call, inputs


def operators():
    from torch.testing._internal.common_methods_invocations import op_db

    for info in op_db:
        if not info.supports_autograd or torch.float64 not in info.supported_backward_dtypes("cpu"):
            continue
        torch.manual_seed(0)
        for number, sample in enumerate(
            info.sample_inputs("cpu", torch.float64, requires_grad=True)
        ):

            def function(*args, info=info, sample=sample, **kwargs):
                # The wrapper keeps a symmetric or triangular argument so; the second step removes
                # what is arbitrary in a result, such as an eigenvector's sign.
                return sample.output_process_fn_grad(
                    info.gradcheck_wrapper(info.op, *args, **kwargs)
                )

            call, inputs = _on_leaves(function, (sample.input, *sample.args), sample.kwargs)
            if inputs and all(x.layout == torch.strided for x in inputs):
                yield f"{info.formatted_name}_{number}", call, inputs
