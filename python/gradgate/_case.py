"""What a case file is written with."""

import operator
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

import torch

from . import _engine

CHECKED_DTYPES = (
    torch.float64,
    torch.float32,
    torch.bfloat16,
    torch.float16,
    torch.complex128,
    torch.complex64,
)

Dtypes = torch.dtype | str | Iterable[torch.dtype | str]
Names = str | Iterable[str]
Builder = TypeVar("Builder", bound=Callable[..., "Call"])


@dataclass
class Call:
    """`function(*args, **kwargs)`, to be checked.

    `reference` computes the same from the same arguments. A module's parameters stand for the
    subject's of the same name or, failing that, in the same order. With `surrogate_gradient`, the
    gradient is deliberately not the derivative, and is compared with the reference's instead.
    """

    function: Callable[..., Any]
    args: Any = ()
    kwargs: Mapping[str, Any] | None = None
    reference: Callable[..., Any] | None = None
    surrogate_gradient: bool = False
    # The work of one call, from which `gradgate bench` reports rates.
    flops: float = 0
    bytes: float = 0
    backward_flops: float = 0
    backward_bytes: float = 0
    # How exact it is by design, relatively, as a solver or an approximation is.
    accuracy: float = 0
    # The arguments that it may write to; also `grad_output` and `output`.
    overwrites: Names = ()
    # Inputs, parameters and submodules whose gradient is cut on purpose. These may have wildcards.
    stop_gradient: Names = ()

    def __post_init__(self) -> None:
        if not 0 <= self.accuracy < 1:
            raise ValueError(f"accuracy is a fraction from 0 to below 1, not {self.accuracy}")
        self.overwrites, self.stop_gradient = _listed(self.overwrites), _listed(self.stop_gradient)


@dataclass
class KnownIssue:
    """Makes failures a `known_issue`; only those of these checks, dtypes and devices, if given."""

    about: str
    checks: Names = ()
    dtypes: Dtypes = ()
    devices: Names = ()

    def __post_init__(self) -> None:
        self.checks = _checks(self.checks)
        self.dtypes = _dtypes(self.dtypes)
        self.devices = _devices(self.devices)


@dataclass
class Declaration:
    builder: Callable[..., Call]
    name: str
    # The module whose import declared it.
    module: str
    sizes: dict[str, int] = field(default_factory=dict)
    dtypes: list[torch.dtype] = field(default_factory=list)
    devices: list[str] = field(default_factory=list)
    raises: str | None = None
    known_issues: list[KnownIssue] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)


# Every case declared in this process, in order.
declared: list[Declaration] = []


@overload
def case(builder: Builder, /) -> Builder: ...
@overload
def case(
    *,
    name: str | None = None,
    sizes: Mapping[str, int] | None = None,
    dtypes: Dtypes = (),
    devices: Names = (),
    raises: str | None = None,
    known_issue: str | KnownIssue | Iterable[KnownIssue] = (),
    checks: Names = (),
) -> Callable[[Builder], Builder]: ...
def case(
    builder: Builder | None = None,
    /,
    *,
    name: str | None = None,
    sizes: Mapping[str, int] | None = None,
    dtypes: Dtypes = (),
    devices: Names = (),
    raises: str | None = None,
    known_issue: str | KnownIssue | Iterable[KnownIssue] = (),
    checks: Names = (),
) -> Builder | Callable[[Builder], Builder]:
    """Marks `builder(make, **sizes) -> Call` as a subject.

    `name` replaces the function's, and may be `subject/case`. With `raises`, the call must be
    refused with an error that contains that text. `checks` are the only ones that it claims.
    """

    def declare(function: Builder) -> Builder:
        if not callable(function):
            raise TypeError("gradgate.case takes keywords only, as in case(sizes={'rows': 8})")
        issues = [KnownIssue(i) if isinstance(i, str) else i for i in _listed(known_issue)]
        declared.append(
            Declaration(
                function,
                function.__name__ if name is None else name,
                _importing_module(),
                {key: operator.index(value) for key, value in (sizes or {}).items()},
                _dtypes(dtypes),
                _devices(devices),
                raises,
                issues,
                _checks(checks),
            )
        )
        return function

    return declare if builder is None else declare(builder)


def _importing_module() -> str:
    frame = sys._getframe()
    while frame.f_code.co_name != "<module>" and frame.f_back is not None:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


def _listed(values: Any) -> list[Any]:
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def _checks(values: Names) -> list[str]:
    return [_engine.canonical_check(name) for name in _listed(values)]


def _dtypes(values: Dtypes) -> list[torch.dtype]:
    dtypes: list[Any] = [
        getattr(torch, v.lower(), v) if isinstance(v, str) else v for v in _listed(values)
    ]
    for dtype in dtypes:
        if dtype not in CHECKED_DTYPES:
            raise ValueError(f"{dtype!r} is not one of {', '.join(map(str, CHECKED_DTYPES))}")
    return dtypes


def _devices(values: Names) -> list[str]:
    devices = [str(value).lower() for value in _listed(values)]
    for device in devices:
        if device not in ("cpu", "cuda"):
            raise ValueError(f"the device {device!r} is neither 'cpu' nor 'cuda'")
    return devices
