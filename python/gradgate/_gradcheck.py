"""Stand-ins for torch.autograd.gradcheck and gradgradcheck, run in this process."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd.gradcheck import GradcheckError

from . import _engine, _transforms
from ._binding import Binder
from ._case import Call
from ._model import Case, Instance, Request
from ._structure import Tensors
from ._tracebacks import UnsupportedError

__all__ = ["GradcheckError", "examine", "gradcheck", "gradgradcheck"]

Result = dict[str, Any]


def _bound(func: Callable[..., Any], inputs: Any, masked: bool = True) -> Instance:
    instance = Binder(Call(func, inputs), None, masked=masked).bind()
    if not any(given.tensor.requires_grad for given in instance.inputs):
        raise ValueError("gradcheck needs at least one input tensor with requires_grad=True")
    return instance


def _examine(instance: Instance, request: Request) -> list[Result]:
    varied = [given.tensor for given in instance.inputs if given.tensor.requires_grad]
    device = next((tensor.device for tensor in varied if not tensor.is_cpu), varied[0].device)
    raised: list[BaseException] = []

    def recording(tensors: Tensors) -> Tensors:
        try:
            return instance.function(tensors)
        except Exception as error:
            raised[:] = raised or [error]
            raise

    # The namesakes accept empty tensors and integer results.
    case = Case(lambda _: dataclasses.replace(instance, function=recording), may_be_empty=True)
    with torch.random.fork_rng(devices=[] if device.type == "cpu" else [device]):
        _, message, results = _engine.check(case, varied[0].dtype, str(device), request)
    if not results:
        raise raised[0] if raised else RuntimeError(message)
    return results


def examine(
    func: Callable[..., Any], inputs: Any, checks: Sequence[str], seed: int = 0
) -> list[Result]:
    """Each check's result. Leaves the inputs and PyTorch's generators as they were."""
    return _examine(_bound(func, inputs), Request(checks, seed))


@dataclasses.dataclass(kw_only=True)
class _Options:
    """The keywords that both functions take."""

    raise_exception: bool = True
    checks: str | Sequence[str] = ()
    seed: int = 0
    exhaustive: bool = False
    atol: float = 0
    rtol: float = 0
    nondet_tol: float | None = None
    masked: bool | None = None
    check_undefined_grad: bool = True
    check_batched_grad: bool = False
    check_batched_forward_grad: bool = False
    # The method has no use for these.
    eps: float = 0
    fast_mode: bool = False
    check_grad_dtypes: bool = False

    def problems(self, instance: Instance, reverse: bool, forward: bool) -> list[str]:
        """What is wrong with the derivatives of `instance`, or could not be checked."""
        if self.check_batched_grad and not reverse:
            raise ValueError("check_batched_grad needs the check of backward")
        if self.check_batched_forward_grad and not forward:
            raise ValueError("check_batched_forward_grad needs the check of forward mode")
        instance.accuracy = (self.rtol, max(self.atol, self.nondet_tol or 0))
        request = Request(
            ["gradient"] * reverse + ["forward-mode"] * forward,
            self.seed,
            self.exhaustive,
            undefined=self.check_undefined_grad,
            repeat=True,
            repeat_tolerance=self.nondet_tol,
        )
        found = _failures(_examine(instance, request), required=True)
        for wanted, check, transform in (
            (self.check_batched_grad, "gradient", _transforms.with_batched_backward),
            (self.check_batched_forward_grad, "forward-mode", _transforms.with_batched_tangents),
        ):
            if wanted and not found:
                results = _examine(transform(instance), Request([check], self.seed))
                found = [f"under vmap, {text}" for text in _failures(results, required=True)]
        return found

    def further_problems(self, instance: Instance) -> list[str]:
        names = self.checks.split(",") if isinstance(self.checks, str) else list(self.checks)
        if not names:
            return []
        return _failures(_examine(instance, Request(names, self.seed)), required=False)

    def conclude(self, find: Callable[[], list[str]]) -> bool:
        try:
            problems = find()
        except UnsupportedError as error:
            problems = [str(error)]
        if problems and self.raise_exception:
            raise GradcheckError("\n".join(problems))
        return not problems


def _failures(results: list[Result], required: bool) -> list[str]:
    """What was asked for by the call itself and could not be checked is no pass."""
    return [
        f"{result['kind']} ({result['verdict']}): {result['message']}"
        for result in results
        if result["verdict"] != "pass" and (required or result["verdict"] != "skipped")
    ]


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    **keywords: Any,
) -> bool:
    """Checks the gradient of `func(*inputs)`, in any dtype and at any size.

    `checks` names further checks, `seed` changes the random directions, and `exhaustive` compares
    every Jacobian entry. Steps and tolerances are measured, so `eps` is ignored; an `atol` or
    `rtol` is the accuracy that the function claims. A check that cannot tell is a failure.
    """
    options = _Options(**keywords)
    if not check_backward_ad and not check_forward_ad:
        raise ValueError("at least one of check_forward_ad and check_backward_ad must be true")

    def find() -> list[str]:
        instance = _bound(func, inputs, bool(options.masked))
        found = options.problems(instance, check_backward_ad, check_forward_ad)
        return found + options.further_problems(instance)

    return options.conclude(find)


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    gen_non_contig_grad_outputs: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    **keywords: Any,
) -> bool:
    """Checks the second derivatives of `func(*inputs)`. See `gradcheck`."""
    options = _Options(**keywords)
    if not check_rev_over_rev and not check_fwd_over_rev:
        raise ValueError("at least one of check_fwd_over_rev and check_rev_over_rev must be true")

    def find() -> list[str]:
        instance = _bound(func, inputs, bool(options.masked))
        gradient = _transforms.gradient_of(
            instance, grad_outputs, options.seed, strided=gen_non_contig_grad_outputs
        )
        found = options.problems(gradient or instance, check_rev_over_rev, check_fwd_over_rev)
        return [f"second-order {text}" for text in found] + options.further_problems(instance)

    return options.conclude(find)
