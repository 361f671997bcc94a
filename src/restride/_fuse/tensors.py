"""Keeping the trace of a function that names torch tensors, such as a class token.

Every torch call of the trace is watched, and runs as it would anyway. A tensor that is only moved
into the result is moved again on each call, so its values and its gradient are always today's. One
whose values may have been looked at is compared by value, unless it needs a gradient.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from restride._arrays.torch import TORCH
from restride._errors import Error
from restride._fuse.guards import Guards
from restride._fuse.tree import leaves, map_leaves
from restride._trace.graph import Graph, value_of

_DESCRIBE = {
    "shape", "size", "dim", "ndim", "numel", "__len__", "stride", "is_contiguous", "dtype",
    "itemsize", "element_size", "device", "is_cpu", "is_cuda", "is_meta", "layout", "is_nested",
    "is_quantized", "is_floating_point", "is_conj", "is_neg", "requires_grad", "storage_offset",
    "_version",
}  # fmt: skip
_MOVE = {
    "expand", "broadcast_to", "repeat", "tile", "view", "reshape", "flatten", "unflatten",
    "squeeze", "unsqueeze", "permute", "transpose", "T", "mT", "narrow", "__getitem__", "flip",
    "contiguous", "clone", "detach", "data", "to", "float", "half", "bfloat16",
}  # fmt: skip
# These reach state that is not among the tensor's own elements.
_ESCAPE = {"grad", "_grad", "_base", "storage", "untyped_storage", "as_strided"}


class _Move(NamedTuple):
    result: int  # tensors are known by their ids
    function: Callable[..., Any]
    source: int
    args: Sequence[Any]
    kwargs: Mapping[str, Any]


class _Modes(NamedTuple):
    grad: bool
    inference: bool
    autocast: bool


class TensorWatch(TorchFunctionMode):
    def __init__(self, guards: Guards, graph: Graph) -> None:
        super().__init__()
        self._guards, self._graph = guards, graph
        self._named = {id(x): x for x in guards.tensors}
        self._known = dict(self._named)  # with every tensor made since, which keeps ids apart
        self._roots = {key: key for key in self._named}  # the named tensor that each moves
        self._used: set[int] = set()
        self._read: set[int] = set()
        self._moves: list[_Move] = []
        self._modes = _modes()
        guards.add_state(lambda _: _modes(), None)

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        name = func.__self__.__name__ if name == "__get__" else name
        given = list(_tensors_in((args, kwargs)))
        real = [x for x in given if not value_of(x)]
        for x in real:
            self._use(x)
        self._guards.volatile |= name in _ESCAPE and any(id(x) in self._roots for x in real)
        if name in _DESCRIBE:
            return func(*args, **kwargs)
        if len(real) < len(given):
            return self._traced(lambda: func(*args, **kwargs), real)
        alone = len(real) == 1 and args and args[0] is real[0]
        if name in _MOVE and alone and id(args[0]) in self._roots and _modes() == self._modes:
            return self._move(func, args, kwargs)
        for x in real:
            self._look_at(x)
        result = func(*args, **kwargs)
        self._known |= {id(x): x for x in _tensors_in(result)}
        return result

    def finish(self) -> Callable[[], Sequence[Any]]:
        """Gives what makes the graph's captured arrays afresh."""
        captured = list(self._graph.captured.values())
        for x in _tensors_in(captured):
            self._use(x)
        moves = [move for move in self._moves if self._roots[move.source] not in self._read]
        named = self._named

        def remake() -> list[Any]:
            made = dict(named)
            for result, function, source, args, kwargs in moves:
                made[result] = function(made[source], *args, **kwargs)
            return [made.get(id(x), x) for x in captured]

        return remake

    def _traced(self, call: Callable[[], Any], real: list[Any]) -> Any:
        """Real tensors beside traced ones are data if they became inputs of the graph."""
        captured = self._graph.captured
        before = len(captured)
        try:
            result = call()
        finally:
            joined = list(captured.values())[before:]
            self._known |= {id(x): x for x in joined}
            for x in real:
                if sum(x is y for y in joined) < sum(x is y for y in real):
                    self._look_at(x)
        self._known |= {id(x): x for x in _tensors_in(result)}
        return result

    def _move(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        result, source = func(*args, **kwargs), id(args[0])
        if id(result) not in self._known:
            self._known[id(result)], self._roots[id(result)] = result, self._roots[source]
            others = map_leaves(lambda leaf: leaf, (args[1:], kwargs))  # a list may change later
            self._moves.append(_Move(id(result), func, source, *others))
        return result

    def _use(self, x: Any) -> None:
        key = id(x)
        if key not in self._known:  # it came by a road that is not watched, so it may be an alias
            self._guards.volatile = True
        elif key in self._named and key not in self._used:
            self._used.add(key)
            self._guards.volatile |= _description(x) is None
            self._guards.add_state(_description, x)

    def _look_at(self, x: Any) -> None:
        root = self._roots.get(id(x))
        if root is not None and root not in self._read:
            self._read.add(root)
            x = self._named[root]
            followed = (x.requires_grad and self._modes.grad) or TORCH.tracks([x])
            if self._guards.volatile or followed:
                self._guards.volatile = True
            else:
                self._guards.add_values(_values, x)


def _tensors_in(node: Any) -> Iterator[Any]:
    for leaf in leaves(tuple(node) if isinstance(node, tuple) else node):
        if isinstance(leaf, slice):
            yield from _tensors_in((leaf.start, leaf.stop, leaf.step))
        elif isinstance(leaf, torch.Tensor):
            yield leaf
        elif isinstance(leaf, tuple | list):  # a subclass, such as torch's named results
            yield from _tensors_in(list(leaf))


def _modes() -> _Modes:
    return _Modes(
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.is_autocast_enabled("cpu"),
    )


def _description(x: Any) -> Any:
    try:
        memory = TORCH.inspect(x), x.data_ptr(), x.is_conj(), x.is_neg()
    except (Error, RuntimeError):  # it is not plain memory
        return None
    return memory, x.requires_grad, TORCH.tracks([x])


def _values(x: Any) -> bytes:
    return TORCH.hosts([x])[0].tobytes()
