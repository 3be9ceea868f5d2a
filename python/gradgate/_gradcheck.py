"""Stand-ins for torch.autograd.gradcheck and gradgradcheck, run in this process."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd.gradcheck import GradcheckError

from . import _engine, _structure
from ._binding import Binder
from ._case import Call
from ._model import Case

__all__ = ["GradcheckError", "examine", "gradcheck", "gradgradcheck"]

# The namesakes' options that the method has no use for.
_IGNORED = frozenset(
    [
        "eps",
        "atol",
        "rtol",
        "nondet_tol",
        "fast_mode",
        "masked",
        "check_undefined_grad",
        "check_grad_dtypes",
        "check_batched_grad",
        "check_batched_forward_grad",
        "gen_non_contig_grad_outputs",
    ]
)


def examine(
    func: Callable[..., Any],
    inputs: Any,
    checks: Sequence[str],
    seed: int = 0,
    exhaustive: bool = False,
) -> list[dict[str, Any]]:
    """Each check's result. Leaves the inputs and PyTorch's generators as they were."""
    instance = Binder(Call(func, inputs), None).bind()
    varied = [given.tensor for given in instance.inputs if given.tensor.requires_grad]
    if not varied:
        raise ValueError("gradcheck needs at least one input tensor with requires_grad=True")
    if any(tensor.layout != torch.strided for tensor in varied):
        raise ValueError("gradgate checks gradients of dense tensors only")
    device = next((tensor.device for tensor in varied if not tensor.is_cpu), varied[0].device)
    raised: list[BaseException] = []
    function = instance.function

    def recording(tensors: _structure.Tensors) -> _structure.Tensors:
        try:
            return function(tensors)
        except Exception as error:
            raised[:] = raised or [error]
            raise

    instance.function = recording
    with torch.random.fork_rng(devices=[] if device.type == "cpu" else [device]):
        verdict, message, results = _engine.check(
            Case(lambda _: instance), varied[0].dtype, str(device), checks, seed, exhaustive
        )
    if verdict in ("error", "skipped") and not results:
        raise raised[0] if raised else RuntimeError(message)
    return results


def _run(
    func: Callable[..., Any],
    inputs: Any,
    required: list[str],
    raise_exception: bool,
    checks: str | Sequence[str],
    options: dict[str, Any],
) -> bool:
    seed, exhaustive = options.pop("seed", 0), options.pop("exhaustive", False)
    if unknown := options.keys() - _IGNORED:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    more = checks.split(",") if isinstance(checks, str) else list(checks)
    problems = [
        f"{result['kind']} ({result['verdict']}): {result['message']}"
        for result in examine(func, inputs, required + more, seed, exhaustive)
        # What was asked for by the call itself and could not be checked is no pass.
        if result["verdict"] != "pass"
        and (
            result["verdict"] != "skipped" or (result["kind"] in required and not _vacuous(result))
        )
    ]
    if problems and raise_exception:
        raise GradcheckError("\n".join(problems))
    return not problems


def _vacuous(result: dict[str, Any]) -> bool:
    """The function has no gradient to be wrong, which the namesakes accept."""
    return str(result["message"]).startswith("no output")


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    raise_exception: bool = True,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    checks: str | Sequence[str] = (),
    **options: Any,
) -> bool:
    """Checks the gradient of `func(*inputs)`, in any dtype and at any size.

    `checks` names further checks, `seed` changes the random directions, and `exhaustive` compares
    every Jacobian entry. Steps and tolerances are measured, so `eps`, `atol`, `rtol` and the like
    are accepted and ignored. A check that cannot tell counts as a failure.
    """
    required = ["gradient"] * check_backward_ad + ["forward-mode"] * check_forward_ad
    if not required:
        raise ValueError("at least one of check_forward_ad and check_backward_ad must be true")
    return _run(func, inputs, required, raise_exception, checks, options)


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    raise_exception: bool = True,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    checks: str | Sequence[str] = (),
    **options: Any,
) -> bool:
    """Checks the second derivatives of `func(*inputs)`. See `gradcheck`.

    Forward-over-reverse is checked wherever the function has it, and the upstream gradients are
    drawn at random, whatever the arguments about them say.
    """
    return _run(func, inputs, ["second-order"], raise_exception, checks, options)
