"""The samples that PyTorch tests its own operators and modules with, as subjects."""

import copy
import functools
import importlib.util
import warnings
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

import torch

from . import _private
from ._binding import Binder
from ._case import Call
from ._make import Make
from ._model import Case, Instance, Setting, Subject

# A sample's values suit its operator, as a triangular matrix does. So each is drawn once, in
# float64, and rounded to the job's dtype.
_DRAWN = {"device": "cpu", "dtype": torch.float64, "requires_grad": True}


def _seeded(draw: Callable[[], Any]) -> list[Any]:
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.default_generator.manual_seed(0)
        return list(draw())


@functools.lru_cache(maxsize=1)
def _operator_calls(number: int) -> list[Call]:
    info = _private.operator_infos()[number]

    def call_of(sample: Any) -> Call:
        def function(*args: Any, **kwargs: Any) -> Any:
            # The wrapper keeps a symmetric or triangular argument so. The second step removes what
            # is arbitrary in a result, such as an eigenvector's sign.
            return sample.output_process_fn_grad(info.gradcheck_wrapper(info.op, *args, **kwargs))

        return Call(function, (sample.input, *sample.args), sample.kwargs)

    return [call_of(sample) for sample in _seeded(lambda: info.sample_inputs(**_DRAWN))]


@functools.lru_cache(maxsize=1)
def _module_calls(number: int) -> list[Call]:
    info = _private.module_infos()[number]

    def calls() -> Any:
        for sample in info.module_inputs_func(info, training=True, **_DRAWN):
            if sample.forward_input is not None:
                made, given = sample.constructor_input, sample.forward_input
                yield Call(info.module_cls(*made.args, **made.kwargs), given.args, given.kwargs)

    return _seeded(calls)


def _build(calls: Callable[[], list[Call]], number: int, setting: Setting) -> Instance:
    call = copy.copy(calls()[number])
    if isinstance(call.function, torch.nn.Module):
        call.function = copy.deepcopy(call.function)
    return Binder(call, Make(setting), setting.training).bind()


def _subject(name: str, calls: Callable[[], list[Call]], pattern: str) -> Subject:
    count = len(calls()) if fnmatchcase(name, pattern) else 0
    builds = (functools.partial(_build, calls, number) for number in range(count))
    return Subject(name, [Case(build, str(n), may_be_empty=True) for n, build in enumerate(builds)])


@functools.cache
def _operators() -> dict[str, Callable[[], list[Call]]]:
    return {
        f"torch:ops.{info.formatted_name}": functools.partial(_operator_calls, number)
        for number, info in enumerate(_private.operator_infos())
        if info.supports_autograd and torch.float64 in info.supported_backward_dtypes("cpu")
    }


def _modules() -> dict[str, Callable[[], list[Call]]]:
    return {
        f"torch:nn.{info.module_cls.__name__}": functools.partial(_module_calls, number)
        for number, info in enumerate(_private.module_infos())
    }


def load(pattern: str) -> list[Subject]:
    """Only the subjects that match `pattern` get their cases."""
    if importlib.util.find_spec("expecttest") is None:
        raise ImportError("they need the package expecttest: pip install expecttest")
    found = {} if pattern.startswith("torch:ops.") else _modules()
    if not pattern.startswith("torch:nn."):
        found |= _operators()
    if pattern in found:
        found = {pattern: found[pattern]}
    return [_subject(name, calls, pattern) for name, calls in found.items()]
