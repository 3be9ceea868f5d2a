"""Turns a Call into a function of a flat list of tensors: arguments, parameters and buffers."""

import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from . import _jax, _private, _state, _structure, _variants
from ._case import Call
from ._make import Make
from ._model import Function, Input, Instance, Origin
from ._structure import Filler, Tensors

# Where a module keeps a tensor, and which input goes there.
Slot = tuple[dict[str, Any], str, int]


def modules_of(function: Any) -> dict[str, nn.Module]:
    """By prefix: the module that `function` is or is a method of, or those in its closure."""
    owner = getattr(function, "__self__", function)
    if isinstance(owner, nn.Module):
        return {"": owner}
    near = _state.neighbours(function).items()
    return {f"{name}.": value for name, value in near if isinstance(value, nn.Module)}


def _argument_names(function: Any, count: int) -> list[str]:
    target = function.forward if isinstance(function, nn.Module) else function
    skipped = int(inspect.ismethod(target))
    owner: Any = getattr(function, "__self__", None)
    if isinstance(owner, type) and issubclass(owner, torch.autograd.Function):
        # Its forward takes a context first, unless it has a setup_context.
        target = owner.forward
        skipped = int(owner.setup_context is torch.autograd.Function.setup_context)
    code = getattr(inspect.unwrap(target), "__code__", None)
    names = code.co_varnames[skipped : code.co_argcount] if code else ()
    return [
        names[i] if i < len(names) else f"arg{i}" if count > 1 else "input" for i in range(count)
    ]


def _members(module: nn.Module) -> list[tuple[str, dict[str, Any], str, Origin]]:
    """Each place in `module` that holds a tensor. A shared tensor has several."""
    members = []
    for prefix, owner in module.named_modules():
        parameters, buffers = _private.members_of(owner)
        holders = (
            (parameters, Origin.PARAMETER),
            (buffers, Origin.BUFFER),
            (vars(owner), Origin.BUFFER),
        )
        for holder, origin in holders:
            for key, value in holder.items():
                if isinstance(value, torch.Tensor) and value.grad_fn is None:
                    members.append((f"{prefix}.{key}" if prefix else key, holder, key, origin))
    return members


@dataclass
class FlatFunction:
    """The user's function, called on a flat list of tensors."""

    function: Callable[..., Any]
    # From the list to the function's positional and keyword arguments.
    arguments: Callable[[Tensors], Any]
    slots: list[Slot]
    state: _state.State

    def __call__(self, tensors: Tensors) -> Tensors:
        if not self.slots:
            return _structure.tensors_in(self.state.call(self.function, *self.arguments(tensors)))
        kept = [holder[key] for holder, key, _ in self.slots]
        for holder, key, index in self.slots:
            holder[key] = tensors[index]
        try:
            return _structure.tensors_in(self.state.call(self.function, *self.arguments(tensors)))
        finally:
            for (holder, key, _), tensor in zip(self.slots, kept, strict=True):
                holder[key] = tensor


class Binder:
    """`make` is None when the call is to be checked just as it stands, as gradcheck does."""

    def __init__(self, call: Call, make: Make | None, training: bool = True) -> None:
        self._call = call
        self._make = make
        self._training = training
        self._inputs: list[Input] = []
        self._known: dict[int, tuple[torch.Tensor, int]] = {}
        self._names: set[str] = set()
        self._modules: list[tuple[str, nn.Module]] = []
        self._others: list[Any] = []
        self._slots: list[Slot] = []

    def bind(self, variant: str = "") -> Instance:
        call = self._call
        args = tuple(call.args) if type(call.args) in (tuple, list) else (call.args,)
        kwargs = dict(call.kwargs or {})
        self._modules += modules_of(call.function).items()
        fill_args = list(map(self._filler, _argument_names(call.function, len(args)), args))
        fill_kwargs = {key: self._filler(key, value) for key, value in kwargs.items()}

        def arguments(tensors: Tensors) -> tuple[list[Any], dict[str, Any]]:
            named = {key: fill(tensors) for key, fill in fill_kwargs.items()} if fill_kwargs else {}
            return [fill(tensors) for fill in fill_args], named

        reference_slots: list[Slot] = []
        if self._make is not None:
            self._adopt_modules(arguments)
            reference_slots = self._adopt_reference(arguments)
        function, reference = _jax.adapted(call.function), _jax.adapted(call.reference)
        if variant:
            function, reference = _variants.VARIANTS[variant](function), function
            reference_slots = []
        return Instance(
            self._inputs,
            self._flat(function, arguments, self._slots),
            None
            if reference is None
            else self._flat(reference, arguments, self._slots + reference_slots),
            has_modes=bool(self._modules),
            surrogate_gradient=call.surrogate_gradient,
            compiled=variant == "compiled",
            work=(call.flops, call.bytes, call.backward_flops, call.backward_bytes),
        )

    def _filler(self, name: str, value: Any) -> Filler:
        return _structure.template(name, value, self._visit) or (lambda _: value)

    def _visit(self, name: str, value: Any) -> Filler | None:
        if isinstance(value, nn.Module):
            self._modules.append((f"{name}.", value))
        if not isinstance(value, torch.Tensor) or value.is_nested:
            self._others.append(value)
            return None
        made = None if self._make is None else self._make._record(value)
        if made is None or made.bounds is None:
            return operator.itemgetter(self._add(name, value, Origin.GIVEN, foreign=made is None))
        if made.beneath is None or made.constraint is None:
            return operator.itemgetter(self._add(name, value, Origin.DRAWN, bounds=made.bounds))
        index, constraint = (
            self._add(name, made.beneath, Origin.DRAWN, bounds=made.bounds),
            made.constraint,
        )
        return lambda tensors: constraint(tensors[index])

    def _add(
        self, name: str, tensor: torch.Tensor, origin: Origin, foreign: bool = False, **details: Any
    ) -> int:
        if id(tensor) not in self._known:
            self._known[id(tensor)] = tensor, len(self._inputs)
            while name in self._names:
                name += "_"
            self._names.add(name)
            # What a case computed from `make` already has the dtype that it meant it to have.
            if foreign and self._make is not None and not self._make._derived(tensor):
                self._inputs.append(
                    Input(name, self._make._adopt(tensor, keep_real=origin == Origin.GIVEN), origin)
                )
            else:
                self._inputs.append(Input(name, tensor, origin, **details))
        return self._known[id(tensor)][1]

    def _prepare(
        self, module: nn.Module, function: Any, arguments: Callable[[Tensors], Any]
    ) -> None:
        assert self._make is not None
        module.train(self._training)
        lazy = any(nn.parameter.is_lazy(holder[key]) for _, holder, key, _ in _members(module))
        # Other modules stay as they are, and get converted tensors for each call: one may be shared
        # among cases, and must not keep the rounding of an earlier job.
        if lazy:
            module.to(self._make.device, self._make.dtype)
            # One call gives a lazy module its shapes.
            args, kwargs = arguments([given.tensor.detach().clone() for given in self._inputs])
            with torch.no_grad():
                function(*args, **kwargs)

    def _adopt_modules(self, arguments: Callable[[Tensors], Any]) -> None:
        for _, module in self._modules:
            self._prepare(module, self._call.function, arguments)
        for prefix, module in self._modules:
            for name, holder, key, origin in _members(module):
                self._slots.append(
                    (holder, key, self._add(prefix + name, holder[key], origin, foreign=True))
                )

    def _adopt_reference(self, arguments: Callable[[Tensors], Any]) -> list[Slot]:
        """Makes a reference module use the subject's parameters and buffers."""
        ours = [module for _, module in self._modules]
        theirs = [m for m in modules_of(self._call.reference).values() if m not in ours]
        for module in theirs:
            self._prepare(module, self._call.reference, arguments)
        own = [member for module in ours for member in _members(module)]
        # Several modules may use the same names, and so are paired by order alone.
        if len(ours) > 1:
            own = [(str(position), *member[1:]) for position, member in enumerate(own)]
        slots = []
        for origin in (Origin.PARAMETER, Origin.BUFFER):
            mine = {name: holder[key] for name, holder, key, kind in own if kind == origin}
            places = [
                member for module in theirs for member in _members(module) if member[3] == origin
            ]
            shapes = [holder[key].shape for _, holder, key, _ in places]
            by_name = all(name in mine for name, *_ in places)
            by_order = shapes == [tensor.shape for tensor in mine.values()]
            for position, (name, holder, key, _) in enumerate(places):
                twin = list(mine.values())[position] if by_order and not by_name else mine.get(name)
                if id(holder[key]) in self._known:
                    index = self._known[id(holder[key])][1]
                elif twin is not None and twin.shape == holder[key].shape:
                    index = self._known[id(twin)][1]
                else:
                    index = self._add(
                        f"reference.{name}", holder[key].detach(), Origin.BUFFER, foreign=True
                    )
                slots.append((holder, key, index))
        return slots

    def _flat(
        self, function: Callable[..., Any], arguments: Callable[[Tensors], Any], slots: list[Slot]
    ) -> Function:
        modules = [inner for _, module in self._modules for inner in module.modules()]
        state = _state.State(
            modules, [*self._others, *_state.neighbours(self._call.function).values()]
        )

        return FlatFunction(function, arguments, slots, state)
