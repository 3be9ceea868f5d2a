"""What the engine is handed: the Python side of engine/boundary/subject.h."""

import enum
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from ._case import KnownIssue

Function = Callable[[list[torch.Tensor]], list[torch.Tensor]]


class Origin(enum.IntEnum):
    DRAWN = 0
    GIVEN = 1
    PARAMETER = 2
    BUFFER = 3


@dataclass
class Setting:
    dtype: torch.dtype
    device: str
    training: bool
    variant: str
    sizes: dict[str, int]
    seed: int
    # Maker::Draw, from a shape and two bounds to a tensor and its bounds; and Maker::Convert.
    draw: Callable[[Sequence[int], float, float], tuple[torch.Tensor, tuple[float, float]]]
    convert: Callable[[torch.Tensor], torch.Tensor]


@dataclass
class Input:
    name: str
    tensor: torch.Tensor
    origin: Origin
    bounds: tuple[float, float] = (-math.inf, math.inf)
    cut: bool = False


@dataclass
class FirstCall:
    tensors: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    surrogates: set[str] = field(default_factory=set)


@dataclass
class Instance:
    inputs: list[Input]
    function: Function
    reference: Function | None = None
    has_modes: bool = False
    surrogate_gradient: bool = False
    compiled: bool = False
    # Operations and bytes of forward, then of backward.
    work: tuple[float, float, float, float] = (0, 0, 0, 0)
    first_call: Callable[[], FirstCall] | None = None
    during_backward: Callable[[list[torch.Tensor]], AbstractContextManager[None]] | None = None
    holding_cuts: Callable[[list[torch.Tensor]], AbstractContextManager[None]] | None = None
    overwrites: Sequence[str] = ()
    is_derivative: bool = False
    # Relative, and absolute.
    accuracy: tuple[float, float] = (0, 0)


@dataclass
class Case:
    build: Callable[[Setting], Instance]
    name: str = "default"
    sizes: dict[str, int] = field(default_factory=dict)
    dtypes: Sequence[torch.dtype] = ()
    devices: Sequence[str] = ()
    raises: str | None = None
    known_issues: Sequence["KnownIssue"] = ()
    checks: Sequence[str] = ()
    enter: Callable[[], None] | None = None
    may_be_empty: bool = False


@dataclass
class Request:
    """For a check in this process. The last three are as in CheckOptions."""

    checks: Sequence[str]
    seed: int = 0
    exhaustive: bool = False
    undefined: bool = False
    repeat: bool = False
    repeat_tolerance: float | None = None


@dataclass
class Subject:
    name: str
    cases: list[Case]
    dtypes: Sequence[torch.dtype] = ()
