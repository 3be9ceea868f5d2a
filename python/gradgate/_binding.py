"""Turns a Call into a function of a flat list of tensors: arguments, parameters and buffers."""

import functools
import inspect
import operator
import textwrap
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from . import _cuts, _jax, _private, _state, _tensor_kinds, _variants
from ._arguments import Arguments, Filler
from ._case import Call
from ._flat import FlatFunction, Holding, Slot
from ._make import Make
from ._model import Input, Instance, Origin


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


class Binder:
    """`make` is None when the call is to be checked just as it stands, as gradcheck does.

    Unless `masked`, the elements that a sparse argument does not list are variables too.
    """

    def __init__(
        self, call: Call, make: Make | None, training: bool = True, masked: bool = True
    ) -> None:
        self._call = call
        self._make = make
        self._training = training
        self._masked = masked
        self._inputs: list[Input] = []
        self._known: dict[int, tuple[torch.Tensor, Filler | None]] = {}
        self._names: set[str] = set()
        self._modules: list[tuple[str, nn.Module]] = list(modules_of(call.function).items())
        self._others: list[Any] = []
        self._slots: list[Slot] = []
        args = tuple(call.args) if type(call.args) in (tuple, list) else (call.args,)
        named = list(zip(_argument_names(call.function, len(args)), args, strict=True))
        self._keywords = list(call.kwargs or {})
        self._arguments = Arguments([*named, *(call.kwargs or {}).items()], self._visit)

    def bind(self, variant: str = "") -> Instance:
        call = self._call
        reference_slots: list[Slot] = []
        if self._make is not None:
            self._adopt_modules()
            self._adopt_closure()
            reference_slots = self._adopt_reference()
        function, reference = _jax.adapted(call.function), _jax.adapted(call.reference)
        if variant:
            function, reference = _variants.VARIANTS[variant](function), function
            reference_slots = []
        flat, slots = self._flat(function, self._slots), self._slots + reference_slots
        cut = self._cut_gradients()
        return Instance(
            self._inputs,
            flat,
            None if reference is None else self._flat(reference, slots),
            has_modes=bool(self._modules),
            surrogate_gradient=call.surrogate_gradient,
            compiled=variant == "compiled",
            work=(call.flops, call.bytes, call.backward_flops, call.backward_bytes),
            first_call=flat.first_call,
            during_backward=functools.partial(Holding, slots) if slots else None,
            holding_cuts=functools.partial(_cuts.outputs_held, cut, flat) if cut else None,
            overwrites=self._overwritten(),
            accuracy=(call.accuracy, 0),
        )

    def _cut_gradients(self) -> list[nn.Module]:
        """Marks the inputs that `stop_gradient` names, and returns the modules that it does."""
        if not self._call.stop_gradient:
            return []
        modules = [
            (f"{prefix}{name}".rstrip("."), inner)
            for prefix, module in self._modules
            for name, inner in module.named_modules()
        ]
        cut: list[nn.Module] = []
        for pattern in self._call.stop_gradient:
            inputs = [given for given in self._inputs if _cuts.names(pattern, given.name)]
            named = [inner for name, inner in modules if name and _cuts.names(pattern, name)]
            if not inputs and not named:
                raise ValueError(f"stop_gradient={pattern!r} names none of {self._listing()}")
            for given in inputs:
                given.cut = True
            cut += named
        return list(dict.fromkeys(cut))

    def _overwritten(self) -> list[str]:
        known = [given.name for given in self._inputs] + ["grad_output", "output"]
        found = []
        for pattern in self._call.overwrites:
            if not (named := [name for name in known if _cuts.names(pattern, name)]):
                raise ValueError(
                    f"overwrites={pattern!r} names none of grad_output, output, {self._listing()}"
                )
            found += named
        return found

    def _listing(self) -> str:
        return textwrap.shorten(", ".join(given.name for given in self._inputs), 200)

    def _visit(self, name: str, value: Any) -> Filler | None:
        if isinstance(value, nn.Module):
            self._modules.append((f"{name}.", value))
        if not isinstance(value, torch.Tensor):
            self._others.append(value)
            return None
        made = None if self._make is None else self._make._record(value)
        if made is None or made.bounds is None:
            return self._add(name, value, Origin.GIVEN, foreign=made is None)
        if made.beneath is None or made.constraint is None:
            return self._add(name, value, Origin.DRAWN, bounds=made.bounds)
        beneath = self._add_dense(name, made.beneath, Origin.DRAWN, bounds=made.bounds)
        constraint = made.constraint
        return lambda tensors: constraint(beneath(tensors))

    def _add(
        self, name: str, tensor: torch.Tensor, origin: Origin, foreign: bool = False, **details: Any
    ) -> Filler | None:
        """How to get each call's version of `tensor`; None if all calls share it."""
        if id(tensor) in self._known:
            return self._known[id(tensor)][1]
        # What a case computed from `make` already has the dtype that it meant it to have.
        foreign = foreign and self._make is not None and not self._make._derived(tensor)
        filler = None
        if _tensor_kinds.is_plain(tensor):
            filler = self._add_dense(name, tensor, origin, foreign, **details)
        elif split := self._split(name, tensor):
            parts, rebuild = split
            fillers = [self._add_dense(name, part, origin, foreign) for part in parts]

            def filler(tensors: list[torch.Tensor]) -> torch.Tensor:
                return rebuild(*(fill(tensors) for fill in fillers))

        self._known[id(tensor)] = tensor, filler
        return filler

    def _split(self, name: str, tensor: torch.Tensor) -> _tensor_kinds.Parts | None:
        if not self._masked and tensor.requires_grad and _tensor_kinds.is_sparse(tensor):
            return _tensor_kinds.every_element(tensor)
        return _tensor_kinds.dense_parts(name, tensor)

    def _add_dense(
        self, name: str, tensor: torch.Tensor, origin: Origin, foreign: bool = False, **details: Any
    ) -> Filler:
        while name in self._names:
            name += "_"
        self._names.add(name)
        if foreign and self._make is not None:
            tensor = self._make._adopt(tensor, keep_real=origin == Origin.GIVEN)
        self._inputs.append(Input(name, tensor, origin, **details))
        return operator.itemgetter(len(self._inputs) - 1)

    def _prepare(self, module: nn.Module, function: Any) -> None:
        assert self._make is not None
        module.train(self._training)
        lazy = any(nn.parameter.is_lazy(holder[key]) for _, holder, key, _ in _members(module))
        # Other modules stay as they are, and get converted tensors for each call: one may be shared
        # among cases, and must not keep the rounding of an earlier job.
        if lazy:
            module.to(self._make.device, self._make.dtype)
            # One call gives a lazy module its shapes.
            with torch.no_grad():
                self._flat(function, [])([given.tensor.detach().clone() for given in self._inputs])

    def _adopt_modules(self) -> None:
        for _, module in self._modules:
            self._prepare(module, self._call.function)
        for prefix, module in self._modules:
            for name, holder, key, origin in _members(module):
                if filler := self._add(prefix + name, holder[key], origin, foreign=True):
                    self._slots.append((holder, key, filler))

    def _adopt_closure(self) -> None:
        """The engine finds the dense leaves that a function closes over, but can vary no others."""
        for name, holder in _state.variables(self._call.function).items():
            value = holder[name]
            if not isinstance(value, torch.Tensor) or not value.requires_grad:
                continue
            if value.is_leaf and _tensor_kinds.is_plain(value):
                continue
            if filler := self._visit(name, value):
                self._slots.append((holder, name, filler))

    def _adopt_reference(self) -> list[Slot]:
        """Makes a reference module use the subject's parameters and buffers."""
        ours = [module for _, module in self._modules]
        theirs = [m for m in modules_of(self._call.reference).values() if m not in ours]
        for module in theirs:
            self._prepare(module, self._call.reference)
        own = [member for module in ours for member in _members(module)]
        # Several modules may use the same names, and so are paired by order alone.
        if len(ours) > 1:
            own = [(str(position), *member[1:]) for position, member in enumerate(own)]
        slots: list[Slot] = []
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
                    filler = self._known[id(holder[key])][1]
                elif twin is not None and twin.shape == holder[key].shape:
                    filler = self._known[id(twin)][1]
                else:
                    filler = self._add(
                        f"reference.{name}", holder[key].detach(), Origin.BUFFER, foreign=True
                    )
                if filler:
                    slots.append((holder, key, filler))
        return slots

    def _flat(self, function: Callable[..., Any], slots: list[Slot]) -> FlatFunction:
        modules = [inner for _, module in self._modules for inner in module.modules()]
        state = _state.State(
            modules, [*self._others, *_state.neighbours(self._call.function).values()]
        )
        plain = not self._call.surrogate_gradient
        return FlatFunction(function, self._arguments, self._keywords, slots, state, plain)
