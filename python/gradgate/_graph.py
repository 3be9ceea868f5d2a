"""What the autograd graph behind some tensors shows."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from . import _private
from ._structure import Tensors

# Each node, with the nodes to which it hands gradients. None is an input that needs no gradient.
Graph = dict[Any, list[Any]]

# The Python types of the C++ nodes that are not one of PyTorch's own derivative formulas.
_NOT_FORMULAS = frozenset(["CppFunction", "CopySlices", "CopyBackwards", "Error"])
# Those of the nodes that only raise.
_REFUSALS = frozenset(["Error", "NotImplemented"])


class Facts(NamedTuple):
    """See GraphFacts in engine/boundary/framework.h."""

    leaves: Tensors
    custom_leaves: Tensors
    uses_older: bool
    refuses_backward: bool
    may_cast: bool
    reentrant: bool
    scripted: bool


def graph_nodes(tensors: Tensors) -> Graph:
    pending: list[Any] = [tensor.grad_fn for tensor in tensors]
    graph: Graph = {}
    while pending:
        node = pending.pop()
        if node is not None and node not in graph:
            graph[node] = edges = [edge[0] for edge in node.next_functions]
            pending += edges
    return graph


def _below(graph: Graph, first: Iterable[Any], goes_on: Callable[[Any], bool]) -> set[Any]:
    """`first`, and the nodes that they reach through nodes for which `goes_on` is true."""
    pending, seen = list(first), {None}
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            if goes_on(node):
                pending += graph[node]
    return seen


def _summed_by(custom: list[Any], leaves: list[Any], graph: Graph) -> list[Any]:
    """The leaves whose gradient is no larger anywhere on some way from a custom node."""
    if not custom:
        return []
    sizes = {node: max(_private.gradient_sizes(node), default=0) for node in graph}
    edges = [edge for node in custom for edge in graph[node]]
    reached = {
        size: _below(graph, edges, lambda node, size=size: sizes[node] <= size)  # type: ignore[misc]
        for size in {sizes[leaf] for leaf in leaves}
    }
    return [leaf for leaf in leaves if leaf in reached[sizes[leaf]]]


def inspect(outputs: Tensors, first_node: int) -> Facts:
    graph = graph_nodes(outputs)
    leaves, older, custom = [], [], []
    for node in graph:
        if type(node) is _private.AccumulateGrad:
            leaves.append(node)
            continue
        if _private.node_number(node) < first_node:
            older.append(node)
        if isinstance(node, _private.PythonNode) or type(node).__name__ in _NOT_FORMULAS:
            custom.append(node)
    used_earlier = _below(graph, older, lambda _: True)
    names = [node.name() for node in custom]
    return Facts(
        [leaf.variable for leaf in leaves if leaf not in used_earlier],
        [leaf.variable for leaf in _summed_by(custom, leaves, graph)],
        uses_older=bool(older),
        refuses_backward=any(type(node).__name__ in _REFUSALS for node in graph),
        may_cast=bool(custom) or any(type(node).__name__ == "ToCopyBackward0" for node in graph),
        reentrant=any(name.endswith("CheckpointFunctionBackward") for name in names),
        scripted=any(name.endswith("DifferentiableGraphBackward") for name in names),
    )
