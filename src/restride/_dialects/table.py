"""A dialect as data: an entry for each API, and how a call finds its entry's signature.

An entry holds all that is known about one API: its signatures, its traps, its limits, and what it
means to the translator.
"""

import importlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from restride._dialects.dtypes import DTYPES
from restride._dialects.frameworks import full_name
from restride._dialects.kinds import Kind
from restride._dialects.limits import NO_KERNEL, Limit
from restride._dialects.meaning import Meaning, read_meanings
from restride._dialects.proxy import Proxy
from restride._dispatch.arrays import graph_of, inspect_array, is_array
from restride._errors import ArgumentTypeError, Error, add_context, fact_of
from restride._graph.graph import Graph, snapshot
from restride._libraries import compiled_call, compiling, is_symbolic
from restride._ops.picks import select
from restride._plan.limits import METER
from restride._support.language import Phrase

F = TypeVar("F", bound=Callable[..., Any])
# A layer is made from its arguments, then called on the entry's first parameter. A factory makes
# a constant, such as `np.array([1, 2])`.
Role = Literal["function", "method", "property", "layer", "factory"]
Refusals = Mapping[type[Error], type[Error]]
# While it is set, a cast or a detach is recorded even if it changes nothing for the traced inputs.
KEEP_CONVERSIONS = ContextVar("keep_conversions", default=False)
_CALL_STEPS = 35  # for matching and reading the arguments
_MAX_COPIED = 4096  # elements of an argument: a larger array may be data, and is never spelled out


@dataclass(frozen=True)
class Trap:
    """Where the real framework contradicts its own documentation, which the entry follows."""

    summary: Phrase
    condition: Phrase
    example: str  # an expression that shows it
    shapes: Mapping[str, tuple[int, ...]]  # of the example's inputs
    applies: Callable[[Mapping[str, Any]], bool]  # takes the call's arguments by name


@dataclass(frozen=True)
class Overload:
    """One signature of an API: that of `define`. Annotations carry the parameters' kinds."""

    define: Callable[..., Any]
    aliases: Mapping[str, str]  # other keywords, and the parameter that each stands for
    means: str = ""  # see `meaning`
    is_spelling: bool = False  # whether translations write its meanings with it

    @property
    def meanings(self) -> tuple[Meaning, ...]:
        return read_meanings(self.means)

    @property
    def converts(self) -> bool:
        return any(meaning.step in ("cast", "detach") for meaning in self.meanings)

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.define)

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {
            name: note
            for name, parameter in self.signature.parameters.items()
            for note in getattr(parameter.annotation, "__metadata__", ())
            if isinstance(note, Kind)
        }

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> inspect.BoundArguments:
        named = {self.aliases.get(key, key): value for key, value in kwargs.items()}
        if len(named) != len(kwargs):
            raise ArgumentTypeError(f"two of the keywords {', '.join(kwargs)} mean the same")
        try:
            return self.signature.bind(*args, **named)
        except TypeError as mismatch:
            raise ArgumentTypeError(str(mismatch)) from None

    def read(self, bound: inspect.BoundArguments) -> inspect.BoundArguments:
        """Reads each given argument as its kind says. A `*shape` is read as one tuple."""
        for name, kind in self.kinds.items():
            if name in bound.arguments:
                bound.arguments[name] = kind.read(bound.arguments[name], name)
            elif self.signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL:
                kind.read((), name)
        bound.apply_defaults()
        return bound


class Use(NamedTuple):
    """A traced call of an API."""

    api: "Api"
    overload: Overload
    arguments: Mapping[str, Any]  # by name, as they were read, with defaults
    args: Sequence[Any]  # as they were given
    kwargs: Mapping[str, Any]
    traps: Sequence[Trap]  # those that apply
    calls: range  # the canonical calls that it made, in the graph

    def beyond_limits(self, graph: Graph, lang: str = "en", any_rank: bool = False) -> str | None:
        """Why the real framework would refuse this call on the CPU."""
        if self.api.dtypes.get("CPU") == ():
            return f"{self.api.path} {NO_KERNEL(lang)}"
        calls = graph.calls[self.calls.start : self.calls.stop]
        for limit in self.api.limits:
            limit = limit._replace(max_rank=None) if any_rank else limit
            if reason := limit.exceeded_by(self.arguments, calls):
                return f"{self.api.path} {reason(lang)}"
        return None


@dataclass(eq=False)
class Api:
    path: str  # as "torch.nn.functional.pad" or "torch.Tensor.view"
    role: Role
    refusals: Refusals
    overloads: list[Overload] = field(default_factory=list)
    traps: list[Trap] = field(default_factory=list)
    dtypes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # documented, by platform
    limits: list[Limit] = field(default_factory=list)  # observed, on the CPU
    is_layout: bool = True  # False if most calls of it compute values, or move them to a device
    gives_view: bool | None = None  # whether the real one does, if its entry's result differs

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.role == "layer":
            return Layer(self, args, kwargs)
        return self.run(args, kwargs)

    def __repr__(self) -> str:
        return f"<restride's {self.path}>"

    def written(self, arguments: Sequence[str]) -> str:
        """The code of a call, from the code of its arguments."""
        first, others = arguments[0], ", ".join(arguments[1:])
        if self.role == "layer":
            return f"{self.path}({others})({first})"
        if self.role not in ("method", "property"):
            return f"{self.path}({', '.join(arguments)})"
        member = f"{first}.{self.path.rpartition('.')[2]}"
        return member if self.role == "property" else f"{member}({others})"

    def run(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """If the call is refused, the error's `traps` attribute lists the traps that apply."""
        if compiling():
            return compiled_call(run_api, self.path, args, kwargs)
        if meter := METER.get():
            meter.spend(_CALL_STEPS)
        arrays, traps = list(_arrays_in([*args, *kwargs.values()])), []
        for x in arrays:
            if type(x) is not np.ndarray and is_symbolic(x):
                return self._run_symbolic(args, kwargs)
        try:
            overload, bound = self.resolve(args, kwargs)
            traps = [trap for trap in self.traps if trap.applies(bound.arguments)]
            graph = graph_of(arrays)
            if graph is None:
                return overload.define(*bound.args, **bound.kwargs)
            calls, uses = len(graph.calls), len(graph.uses)
            result = overload.define(*bound.args, **bound.kwargs)
            if len(graph.calls) == calls and KEEP_CONVERSIONS.get() and overload.converts:
                result = select(result, ...)
            made = range(calls, len(graph.calls))
            if made or traps:  # an entry that calls other entries is still one use
                read, args, kwargs = snapshot((bound.arguments, args, kwargs), _MAX_COPIED)
                graph.uses[uses:] = [Use(self, overload, read, args, kwargs, traps, made)]
            return result
        except Error as error:
            other = self.refusals.get(type(error))
            refusal = other(fact_of(error)) if other else error
            add_context(refusal, self.path, _shapes_of(arrays))
            vars(refusal)["traps"] = traps
            raise refusal.with_traceback(error.__traceback__) from error.__cause__

    def _run_symbolic(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        from restride._libraries.symbolic.calls import library_in, lower_call  # rarely needed

        def body(_: Graph, arguments: Any) -> Any:
            first, (others, keywords) = arguments
            return self.run((*first, *others), keywords)

        library, dialect = library_in((args, kwargs)), _dialect_at(self.path)
        if not library.has_shapes:
            return library.defer(run_api, self.path, args, kwargs)
        try:
            wrap = partial(Proxy, dialect=dialect)
            return lower_call(library, body, wrap, args[:1], (args[1:], kwargs))
        except Error as error:
            if "traps" not in vars(error):
                add_context(error, self.path, ())
            raise

    def resolve(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Overload, inspect.BoundArguments]:
        """The first overload that takes these arguments."""
        unbound, unread = [], []
        for overload in self.overloads:
            try:
                bound = overload.bind(args, kwargs)
            except ArgumentTypeError as error:
                unbound.append(str(error))
                continue
            try:
                return overload, overload.read(bound)
            except ArgumentTypeError as error:
                unread.append(str(error))
        raise ArgumentTypeError("; or ".join(dict.fromkeys(unread or unbound)))


@dataclass(frozen=True)
class Layer:
    """An operator class's instance, such as `nn.PixelShuffle(2)`."""

    api: Api
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    def __call__(self, *inputs: Any) -> Any:
        if len(inputs) != 1:
            raise ArgumentTypeError(f"{self.api.path}: takes one input, not {len(inputs)}")
        return self.api.run((*inputs, *self.args), self.kwargs)

    __call__.autograph_info__ = None  # type: ignore[attr-defined]  # or tf.function rewrites it


@dataclass(eq=False)
class Dialect:
    name: str
    root: str  # as "np"
    tensor: str  # the path of its tensor class, as "np.ndarray"
    refusals: Refusals = field(default_factory=dict)  # its own error class for each of ours
    apis: dict[str, Api] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)  # such as "np.newaxis"
    dtype_names: dict[str, str] = field(default_factory=dict)  # "torch.half" to "float16"
    limits: Sequence[Limit] = ()  # those of every entry
    sequence: type = tuple  # in which its users write a shape
    preferred: str = ""  # the start of the paths that translations use where they can

    def api(
        self,
        *paths: str,
        role: Role = "function",
        aliases: Mapping[str, str] | None = None,
        refusals: Refusals | None = None,
        traps: Sequence[Trap] = (),
        dtypes: Mapping[str, Sequence[str]] | None = None,
        limits: Sequence[Limit] = (),
        means: str = "",
        spells: str = "",
        is_layout: bool = True,
        gives_view: bool | None = None,
    ) -> Callable[[F], F]:
        """Adds the function as an overload of each path below the root. ".name" is a method.

        With `spells`, translations write the first function and the first method among `paths`.
        """
        written = {short.startswith("."): short for short in reversed(paths)}.values()

        def add(define: F) -> F:
            for short in paths:
                on_tensor = short.startswith(".")
                path = self.tensor + short if on_tensor else f"{self.root}.{short}"
                its_role: Role = "method" if on_tensor and role == "function" else role
                api = self.apis.setdefault(path, Api(path, its_role, self.refusals))
                is_spelling = bool(spells) and short in written
                api.overloads.append(Overload(define, aliases or {}, spells or means, is_spelling))
                api.limits += [each for each in (*self.limits, *limits) if each not in api.limits]
                api.refusals = {**api.refusals, **(refusals or {})}
                api.traps += [trap for trap in traps if trap not in api.traps]
                api.dtypes = dtypes or api.dtypes
                api.is_layout &= is_layout
                api.gives_view = api.gives_view if gives_view is None else gives_view
            return define

        return add

    @property
    def paths(self) -> list[str]:
        return [*self.apis, *self.constants, *self.dtype_names]

    def constant(self, path: str, default: Any) -> Any:
        name = self.dtype_names.get(path)
        return DTYPES[name] if name else self.constants.get(path, default)

    def member(self, name: str) -> Api | None:
        """A tensor's method or property."""
        return self.apis.get(f"{self.tensor}.{name}")


def dialect_named(name: str) -> Dialect:
    """Each table is loaded on first use."""
    dialect: Dialect = importlib.import_module(f"{__package__}.{full_name(name)}").DIALECT
    return dialect


def run_api(path: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Runs an entry by its path, so that a compiler's graph can hold the call."""
    return _dialect_at(path).apis[path].run(args, kwargs)


def _dialect_at(path: str) -> Dialect:
    return dialect_named(path.partition(".")[0])


def _arrays_in(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        for item in value if isinstance(value, list | tuple) else [value]:
            if type(item) is np.ndarray or (type(item) is not int and is_array(item)):
                yield item


def _shapes_of(arrays: Sequence[Any]) -> list[tuple[int, ...]]:
    try:
        return [inspect_array(x).shape for x in arrays[:7]]  # a message lists six, then "..."
    except Error:  # the array itself was refused, so it has no shape to show
        return []
