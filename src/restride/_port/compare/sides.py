"""The two things compared: an expression for the dialects, or a function in its real framework."""

import inspect
import os
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._dialects import FRAMEWORKS, dialect_named
from restride._dialects.table import Trap
from restride._errors import (
    AmbiguityError,
    ArgumentError,
    ArgumentTypeError,
    Error,
    ExpressionError,
    MissingExtraError,
    OperationError,
    TraceError,
)
from restride._frontend.expressions.names import dialects_in
from restride._frontend.expressions.parse import names_in, parse
from restride._frontend.program import RESULT, runner_for
from restride._frontend.readings import ambiguity
from restride._frontend.shapes import Traced, trace
from restride._graph.graph import Input
from restride._plan.box import Shape
from restride._port.answers import Answer, AnswerArray, refusal_of
from restride._port.compare import process, source, worker
from restride._port.compare.branches import FunctionBody, Signs, signs_on
from restride._port.loading import named_function
from restride._support.pytree import map_leaves

Array = np.ndarray[Any, Any]
Inputs = Mapping[str, Array]
_START_SECONDS = 300
# Their runtimes' threads are lost in a fork, so a function that has no file runs in this process.
_NO_FORK = ("tensorflow", "mindspore", "jax")


class Side(ABC):
    label: str
    runs_on: str
    numbers: set[int]  # those in its source, as far as known
    code: FunctionBody | None  # its body, where that could be found
    framework: str

    def signs(self, shapes: Mapping[str, Shape]) -> Signs:
        """How each comparison in it turns out on these shapes."""
        dialect = self.framework if self.framework in FRAMEWORKS else "numpy"
        return signs_on(self.code, dialect, shapes) if self.code else {}

    @abstractmethod
    def answer(self, inputs: Inputs) -> Answer: ...

    @abstractmethod
    def traps(self, inputs: Inputs) -> Sequence[Trap]: ...

    def close(self) -> None:  # noqa: B027
        """Ends its process, if it has one."""


def side_of(thing: Any, framework: str | None, python: Any, timeout: float) -> Side:
    if framework is not None and framework != "jax":
        framework = dialect_named(framework).name
    if isinstance(thing, str) and (named := named_function(thing)):
        path, name = named
        code = source.of_file(path, name)
        return _Function(thing, code, framework, timeout, _InFile(path, name, python))
    if isinstance(thing, str):
        if python is not None:
            raise ArgumentError(
                "an expression is answered by the dialects, and needs no interpreter"
            )
        return _Expression(thing, framework and dialect_named(framework).name)
    if not callable(thing):
        raise ArgumentTypeError(f"expected a function, file.py:f or an expression, not {thing!r}")
    label = getattr(thing, "__qualname__", type(thing).__name__)
    if python is None:
        return _Function(
            label.rpartition(".")[2], source.of_callable(thing), framework, timeout, thing
        )
    if not inspect.isfunction(thing) or "<" in label or not os.path.isfile(inspect.getfile(thing)):
        raise ArgumentError(
            f"another interpreter can run {label} only from the top level of a file"
        )
    return side_of(f"{inspect.getfile(thing)}:{label}", framework, python, timeout)


def _trace(text: str, inputs: Inputs, dialect: str | None) -> Traced:
    shapes = {name: x.shape for name, x in inputs.items()}
    dtypes = {name: x.dtype for name, x in inputs.items()}
    filled = {name: tuple([n or 2 for n in shape]) for name, shape in shapes.items()}
    try:
        return trace(text, shapes, dtypes=dtypes, dialect=dialect)
    except AmbiguityError as error:
        if filled == shapes:
            how = "with --framework-a or --framework-b (framework_a= or framework_b= in Python)"
            raise ambiguity(*error.readings, how) from None
        likeliest = error.readings[0]
    # Frameworks differ on empty arrays in almost any call, so methods are compared on others.
    _check_one_meaning(
        text, {name: np.broadcast_to(np.zeros((), dtypes[name]), filled[name]) for name in inputs}
    )
    return trace(text, shapes, dtypes=dtypes, dialect=likeliest)


def _check_one_meaning(text: str, inputs: Inputs) -> None:
    try:
        _trace(text, inputs, None)
    except AmbiguityError:
        raise
    except Error:
        return


def _traps_in(text: str, inputs: Inputs, dialect: str | None) -> Sequence[Trap]:
    try:
        return [trap for use in _trace(text, inputs, dialect).graph.uses for trap in use.traps]
    except Error as error:
        return getattr(error, "traps", ())


class _Expression(Side):
    def __init__(self, text: str, dialect: str | None) -> None:
        self.label, self._dialect = text, dialect
        statements = parse(text)
        self.numbers = source.numbers_in(statements)
        self._names = [dialect] if dialect else dialects_in(names_in(statements))
        self.runs_on = f"the {' and '.join(self._names)} dialect" if self._names else "restride"
        self.framework = next(iter(self._names), "torch")
        self.code = FunctionBody(sorted(names_in(statements)), statements, lambda name: None)

    def answer(self, inputs: Inputs) -> Answer:
        try:
            graph, _, outputs, _, reading = _trace(self.label, inputs, self._dialect)
        except (ExpressionError, TraceError, MissingExtraError):
            raise
        except Error as error:
            return refusal_of(error, str(error))
        arrays = [*inputs.values(), *graph.captured.values()]
        results = runner_for(graph, outputs).run(graph.library, arrays) if outputs else ()
        unknown = not {"tensorflow", "mindspore", "cann", "onnx"}.isdisjoint(
            [*self._names, reading]
        )
        unknown |= any(use.api.gives_view is not None for use in graph.uses)
        views = [isinstance(graph.buffers[y.layout.source].origin, Input) for y in outputs]
        is_view = {id(y): view for y, view in zip(results, views, strict=True) if y.size}
        each = iter(results)
        whole = map_leaves(lambda leaf: next(each) if leaf is RESULT else leaf, graph.template)
        try:
            found = [(path, np.asarray(y)) for path, y in worker.flatten(whole)]
        except worker.Trouble as trouble:
            raise OperationError(f"{self.label}: {trouble}") from None
        pieces = [
            AnswerArray(y, y.dtype.name, path, None if unknown else is_view.get(id(y)))
            for path, y in found
        ]
        traps = [trap for use in graph.uses for trap in use.traps]
        is_sequence = isinstance(whole, tuple | list | dict)
        return Answer(
            "result", "", tuple(pieces), is_sequence, tuple(worker.blanks(whole)), tuple(traps)
        )

    def traps(self, inputs: Inputs) -> Sequence[Trap]:
        return _traps_in(self.label, inputs, self._dialect)


class _InFile(NamedTuple):
    path: str
    name: str
    python: Any  # the interpreter, as the user named it


class _Function(Side):
    def __init__(
        self,
        label: str,
        code: source.FunctionSource,
        framework: str | None,
        timeout: float,
        target: _InFile | Callable[..., Any],
    ) -> None:
        self.label, self._source, self._timeout = label, code, timeout
        self.numbers, self.code = code.numbers, code.code
        self._is_unnamed = framework is None and not code.names_a_framework()
        self.runs_on = self.framework = framework = framework or code.framework(label)
        if framework not in source.FRAMEWORKS:
            raise ArgumentError(f"{label} cannot run in {framework}, which is only a dialect")
        self._process: process.Process | None = None
        self._start: process.Start | None = None
        if isinstance(target, _InFile):
            python, path = interpreter(target.python), os.path.abspath(target.path)
            self._start = process.script(python, framework, path, target.name)
        elif framework in _NO_FORK or not process.CAN_FORK:
            self._function, self._module = target, worker.load_framework(framework)
            self.runs_on = f"{framework} {self._module.__version__}"
        else:
            self._start = process.fork(framework, target)

    def answer(self, inputs: Inputs) -> Answer:
        if self._is_unnamed and (read := self._as_expression(inputs)):
            _check_one_meaning(*read)
        request = {name: worker.encode(x) for name, x in inputs.items()}
        if self._start is None:
            reply = worker.answer(self._module, self._function, request)
        else:
            used = self._process is not None
            reply = self._exchange(self._start, request)
            if used and "crash" in reply:  # an earlier call may have done the damage
                reply = self._exchange(self._start, request)
        if "trouble" in reply:
            raise OperationError(f"{self.label}: {reply['trouble']}")
        if "outputs" not in reply:
            return Answer(*next(iter(reply.items())))
        pieces = [
            AnswerArray(worker.decode(y), y["name"], path, y["view"])
            for path, y in reply["outputs"]
        ]
        return Answer("result", "", tuple(pieces), reply["sequence"], tuple(reply["blanks"]))

    def traps(self, inputs: Inputs) -> Sequence[Trap]:
        """Found by reading a plain function's body as an expression."""
        if self.framework == "jax" or not (read := self._as_expression(inputs)):
            return ()
        return _traps_in(*read, self.framework)

    def _as_expression(self, inputs: Inputs) -> tuple[str, Inputs] | None:
        if not (read := self._source.as_expression()):
            return None
        parameters, body = read
        if not inputs.keys() <= set(parameters):
            inputs = dict(zip(parameters, inputs.values(), strict=False))
        return body, inputs

    def close(self) -> None:
        if self._process:
            self._process.stop()
            self._process = None

    def _exchange(self, start: process.Start, request: Any) -> dict[str, Any]:
        if self._process is None:
            self._process = process.Process(start)
            greeting = self._process.receive(_START_SECONDS)
            if "version" not in greeting:
                (cause,) = greeting.values()
                hint = "; name an interpreter that has it" * ("No module named" in cause)
                return {"trouble": f"it could not be loaded ({cause}){hint}"}
            self.runs_on = f"{self.framework} {greeting['version']}"
        self._process.send(request)
        reply = self._process.receive(self._timeout)
        if "crash" in reply or "hang" in reply:
            self.close()
        return reply


def interpreter(python: Any) -> str:
    """A program, or a virtual environment's folder."""
    given = os.fspath(python or sys.executable)
    # On Windows a venv has it in Scripts, and a conda environment at its top.
    places = [os.path.join(given, inner, "python") for inner in ("bin", "Scripts", "")]
    places = [place + ".exe" * (sys.platform == "win32") for place in places]
    found = next(filter(None, map(shutil.which, places if os.path.isdir(given) else [given])), None)
    if found is None:
        raise ArgumentError(f"there is no Python interpreter at {given}")
    return found
