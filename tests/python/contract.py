"""Each part of the autograd.Function contract, used rightly and wrongly."""

import gradgate
import torch
from gradgate import Call
from torch.autograd import Function
from torch.autograd.function import once_differentiable


def both(build):
    """Declares `name/right` and `name/wrong` from `build(make, wrong)`."""
    gradgate.case(name=f"{build.__name__}/right")(lambda make: build(make, False))
    gradgate.case(name=f"{build.__name__}/wrong")(lambda make: build(make, True))


def function(**methods):
    return type(
        "Example", (Function,), {name: staticmethod(m) for name, m in methods.items()}
    ).apply


def exp_saving_output(ctx, x):
    y = x.exp()
    ctx.save_for_backward(y)
    ctx.save_for_forward(y)
    return y


def times_saved(ctx, g):
    return g * ctx.saved_tensors[0]


@both
def forward(make, wrong):
    apply = function(forward=lambda ctx, x: 2 * x + wrong, backward=lambda ctx, g: 2 * g)
    return Call(apply, (make(4),), reference=lambda x: x + x)


@both
def backward(make, wrong):
    return Call(
        function(forward=lambda ctx, x: 2 * x, backward=lambda ctx, g: (2 + wrong) * g), (make(4),)
    )


@both
def vjp(make, wrong):
    return Call(
        function(forward=lambda ctx, x: 2 * x, vjp=lambda ctx, g: (2 + wrong) * g), (make(4),)
    )


@both
def jvp(make, wrong):
    tangent = (lambda ctx, t: t) if wrong else times_saved
    return Call(function(forward=exp_saving_output, backward=times_saved, jvp=tangent), (make(4),))


@both
def setup_context(make, wrong):
    def setup(ctx, inputs, output):
        ctx.save_for_backward(inputs[0] if wrong else output)

    return Call(
        function(forward=lambda x: x.exp(), setup_context=setup, backward=times_saved), (make(4),)
    )


@both
def save_for_backward(make, wrong):
    def exp(ctx, x):
        y = x.exp()
        # Autograd knows how an output depends on the input, but not how a copy of it does.
        ctx.save_for_backward(y.clone() if wrong else y)
        return y

    return Call(function(forward=exp, backward=times_saved), (make(4),))


@both
def mark_dirty(make, wrong):
    def double(ctx, x):
        if not wrong:
            ctx.mark_dirty(x)
        return x.mul_(2)

    return Call(function(forward=double, backward=lambda ctx, g: 2 * g), (make(4),))


@both
def mark_non_differentiable(make, wrong):
    def doubled_and_floored(ctx, x):
        outputs = 2 * x, x.floor()
        ctx.mark_non_differentiable(*outputs[0 if wrong else 1 :])
        return outputs

    return Call(function(forward=doubled_and_floored, backward=lambda ctx, g, _: 2 * g), (make(4),))


@both
def set_materialize_grads(make, wrong):
    def two(ctx, x):
        ctx.set_materialize_grads(False)
        return 2 * x, 3 * x

    def gradient(ctx, g, h):
        if wrong:
            return None if g is None or h is None else 2 * g + 3 * h
        return (0 if g is None else 2 * g) + (0 if h is None else 3 * h)

    return Call(function(forward=two, backward=gradient), (make(4),))


@both
def needs_input_grad(make, wrong):
    def gradient(ctx, g):
        first, second = ctx.needs_input_grad
        return g if first else None, -g if (first if wrong else second) else None

    return Call(function(forward=lambda ctx, a, b: a - b, backward=gradient), (make(4), make(4)))


@both
def once_differentiable_backward(make, wrong):
    def gradient(ctx, g):
        return g * ctx.saved_tensors[0].detach()

    backward = gradient if wrong else once_differentiable(gradient)
    return Call(
        lambda x: x.sin() + function(forward=exp_saving_output, backward=backward)(x), (make(4),)
    )


@both
def nested_outputs(make, wrong):
    apply = function(
        forward=lambda ctx, x: (2 * x, "label", 3 * x),
        backward=lambda ctx, g, _, h: 2 * g + (3 - wrong) * h,
    )

    def nested(inputs):
        first, label, second = apply(inputs["x"][0])
        return {"first": first, label: [(second,)]}

    return Call(nested, ({"x": [make(4)], "note": 1},))


@both
def tensor_hook(make, wrong):
    def hooked(x):
        y = x.sin()
        if y.requires_grad:
            y.register_hook(lambda g: g / 2 if wrong else g.clone())
        return y.sin()

    return Call(hooked, (make(4),))


@both
def module_hook(make, wrong):
    module = torch.nn.Linear(4, 2)
    module.register_forward_hook(lambda _, inputs, y: y * (y.detach() if wrong else y))
    module.register_full_backward_hook(lambda *_: None)
    return Call(module, (make(3, 4),))


def cube_operator(name, factor):
    @torch.library.custom_op(f"contract::{name}", mutates_args=())
    def cube(x: torch.Tensor) -> torch.Tensor:
        return x**3

    cube.register_autograd(
        lambda ctx, g: factor * g * ctx.saved_tensors[0] ** 2,
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )
    return cube


CUBES = cube_operator("right", 3), cube_operator("wrong", 2)


@both
def custom_op(make, wrong):
    return Call(lambda x: x + CUBES[wrong](x), (make(4),))


@both
def needs_input_grad_of_many(make, wrong):
    def gradient(ctx, g):
        needs = list(ctx.needs_input_grad)
        if wrong:
            needs[4] = needs[3]
        return tuple(g if need else None for need in needs)

    total = function(forward=lambda ctx, *terms: sum(terms), backward=gradient)
    return Call(total, tuple(make(4) for _ in range(7)))
