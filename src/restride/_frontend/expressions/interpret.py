"""Walking an expression's tree. Calls go to the tables, and arithmetic to `Arithmetic`."""

import ast
import operator
from collections.abc import Callable, Mapping, Sized
from typing import Any

import numpy as np

from restride._dialects import dialect_named
from restride._dialects.proxy import Proxy, member_of, refuse
from restride._dialects.table import Dialect
from restride._dispatch.arrays import is_array
from restride._errors import ArgumentError, ArgumentTypeError, Error, ExpressionError
from restride._frontend.expressions.arithmetic import SIGNS, Arithmetic
from restride._frontend.expressions.budget import Budget
from restride._frontend.expressions.names import KEY, Module, global_named
from restride._frontend.expressions.parse import excerpt, names_in, unsupported
from restride._plan.limits import METER

_MAX_BITS = 128  # of an integer
_CALL_STEPS = 12  # for reading a call's arguments. Operators count their own work

ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_ALWAYS_QUICK = ARITHMETIC.keys() - {ast.Pow}  # on integers, which then need no other check
_BUILTINS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (len, range, slice, list, tuple, reversed, zip, min, max, abs, int, float, bool)
} | {"isinstance": isinstance}
_LAZY = (range, reversed, zip)
_FAULTS = (TypeError, ValueError, LookupError, ArithmeticError, RuntimeError)


class Interpreter:
    def __init__(
        self, names: Mapping[str, Any], dialects: list[Dialect], on_arrays: Arithmetic | None = None
    ) -> None:
        """Methods are those of the one dialect; among several, they would be ambiguous."""
        self.names = dict(names)
        self.dialects = dialects
        self._on_arrays = on_arrays  # without it, arithmetic on arrays is refused
        self._budget = Budget(names.values())

    def run(self, statements: list[ast.Assign | ast.Expr]) -> Any:
        token = METER.set(self._budget)
        try:
            return self._run(statements)
        finally:
            METER.reset(token)

    def _run(self, statements: list[ast.Assign | ast.Expr]) -> Any:
        for statement in statements:
            result = self.value(statement.value)
            for target in getattr(statement, "targets", ()):
                try:
                    self._assign(target, result)
                except Error:
                    raise
                except _FAULTS as error:
                    raise _refusal(target, error) from error
        if isinstance(result, Module) or callable(result):
            raise ExpressionError(f"{excerpt(statements[-1].value)} is not called on an input")
        return result

    def value(self, node: ast.expr) -> Any:
        self._budget.spend(1)
        # Most nodes are of these two kinds, so they are tested first.
        if type(node) is ast.Constant:
            return node.value
        if type(node) is ast.Name:
            return self.names[node.id] if node.id in self.names else self._global(node.id)
        try:
            result = self._value(node)
            self._budget.check(result)
        except Error:
            raise
        except _FAULTS as error:
            raise _refusal(node, error) from error
        return result

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.BinOp():
                left, right = self.value(node.left), self.value(node.right)
                return self._arithmetic(node, node.op, left, right)
            case ast.Tuple():
                return tuple(self._items(node.elts))
            case ast.List():
                return self._items(node.elts)
            case ast.Dict(keys, values) if None not in keys:
                return dict(zip(self._items(keys), self._items(values), strict=True))  # type: ignore[arg-type]
            case ast.Slice(lower, upper, step):
                return slice(*[part and self.value(part) for part in (lower, upper, step)])
            case ast.Attribute(base, name):
                return self._attribute(self.value(base), name, node)
            case ast.Subscript(base, key):
                return self._subscript(self.value(base), self.value(key), node)
            case ast.Call(ast.Lambda(parameters, body), args, []):
                return self._bound(node, parameters, self._items(args), body)
            case ast.Call():
                return self._call(node)
            case ast.UnaryOp(sign, operand):
                return self._arithmetic(node, sign, self.value(operand))
            case ast.Compare(left, [sign], [right]):
                return self._arithmetic(node, sign, self.value(left), self.value(right))
            case ast.IfExp(test, yes, no):
                return self.value(yes if self.value(test) else no)
            case ast.NamedExpr(target, source):
                result = self.value(source)
                self._assign(target, result)
                return result
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return self._comprehension(item, loops)
        raise unsupported(node)

    def _global(self, name: str) -> Any:
        if name in _BUILTINS:
            return _BUILTINS[name]
        return global_named(name, self.dialects[0], self.names)

    def _sequence(self, value: Any) -> list[Any]:
        self._budget.spend(len(value))
        return list(value)

    def _items(self, nodes: list[ast.expr]) -> list[Any]:
        items = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += self._sequence(self.value(node.value))
            else:
                items.append(self.value(node))
        return items

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.names[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            for part, item in zip(target.elts, self._unpacked(target, value), strict=True):
                self._assign(part.value if isinstance(part, ast.Starred) else part, item)
        else:
            refuse(f"the in-place write to {excerpt(target)}")

    def _unpacked(self, target: ast.Tuple | ast.List, value: Any) -> list[Any]:
        """An item for each part of the target; a starred part takes a list."""
        is_sized = isinstance(value, Sized) and getattr(value, "ndim", None) != 0
        items = self._sequence(value) if is_sized else []
        stars = [i for i, part in enumerate(target.elts) if isinstance(part, ast.Starred)]
        if len(stars) == 1 and (spare := len(items) - len(target.elts) + 1) >= 0:
            span = slice(stars[0], stars[0] + spare)
            items[span] = [items[span]]
        if not is_sized or len(stars) > 1 or len(items) != len(target.elts):
            raise ArgumentError(f"{excerpt(target)} does not match the value's length")
        return items

    def _comprehension(self, item: ast.expr, loops: list[ast.comprehension]) -> list[Any]:
        """As in Python, its loops' variables are its own, and what `:=` assigns outlives it."""
        own = names_in([loop.target for loop in loops])
        hidden = {name: self.names[name] for name in own if name in self.names}
        results: list[Any] = []
        self._loop(item, loops, results)
        for name in own:
            self.names.pop(name, None)
        self.names |= hidden
        return results

    def _bound(self, node: ast.expr, given: ast.arguments, args: list[Any], body: ast.expr) -> Any:
        """A lambda that is called where it stands, which is how a translation names a value."""
        names = [parameter.arg for parameter in given.args]
        if not names or ast.unparse(given) != ", ".join(names):
            raise unsupported(node)
        outer = self.names
        self._budget.spend(len(outer))
        self.names = outer | dict(zip(names, args, strict=True))
        try:
            return self.value(body)
        finally:
            self.names = outer

    def _loop(self, item: ast.expr, loops: list[ast.comprehension], results: list[Any]) -> None:
        loop, *inner = loops
        for each in self._sequence(self.value(loop.iter)):
            self._assign(loop.target, each)
            if loop.ifs and not all(map(self.value, loop.ifs)):
                continue
            if inner:
                self._loop(item, inner, results)
            else:
                results.append(self.value(item))

    def _member(self, array: Any, name: str) -> Any:
        if len(self.dialects) > 1 and name not in ("shape", "ndim", "__getitem__"):
            names = " or ".join(dialect.name for dialect in self.dialects)
            raise ExpressionError(f".{name} could be the method of {names}; name the dialect")
        dialect = self.dialects[0]
        if dialect.member("shape") is None:  # one that has operators but no tensor class
            dialect = dialect_named("numpy")
        return member_of(array, dialect, name)

    def _attribute(self, base: Any, name: str, node: ast.expr) -> Any:
        if self._on_arrays and (function := self._on_arrays.member(base, name)):
            return function
        if isinstance(base, Module):
            return base.member(name)
        if is_array(base) and not name.startswith("_"):
            return self._member(base, name)
        raise unsupported(node)

    def _subscript(self, base: Any, key: Any, node: ast.expr) -> Any:
        if is_array(base):
            return self._apply(self._member(base, "__getitem__"), [key], {})
        if base is KEY or base is np.s_:  # the real one can come as an input
            return key
        if isinstance(base, list | tuple | dict):
            self._budget.spend(len(base) if isinstance(key, slice) else 0)
            return base[key]
        raise unsupported(node)

    def _call(self, node: ast.Call) -> Any:
        function = self.value(node.func)
        if isinstance(function, Module):
            function = function.callee()
        args = self._items(node.args)
        kwargs = {word.arg: self.value(word.value) for word in node.keywords if word.arg}
        if len(kwargs) != len(node.keywords) or not callable(function):
            raise unsupported(node)
        if not any(function is builtin for builtin in _BUILTINS.values()):
            return self._apply(function, args, kwargs)
        if kwargs:
            raise unsupported(node)
        if function is abs and self._on_arrays and any(map(is_array, args)):
            return self._apply(self._on_arrays.call, [abs, *args], {})
        if function is not len:
            self._budget.spend(
                sum(len(arg) for arg in args if isinstance(arg, list | tuple | Proxy))
            )
        result = function(*args)
        if function is range:
            self._budget.spend(len(result))
        return list(result) if function in _LAZY else _bounded(result)

    def _apply(self, function: Any, args: list[Any], kwargs: Mapping[str, Any]) -> Any:
        self._budget.spend(_CALL_STEPS)
        self._budget.spend_on_arguments([*args, *kwargs.values()])
        result = function(*args, **kwargs)
        self._budget.spend(len(result) if isinstance(result, list | tuple) else 0)
        return result

    def _arithmetic(self, node: ast.expr, sign: ast.AST, *operands: Any) -> Any:
        if type(operands[0]) is type(operands[-1]) is int and type(sign) in _ALWAYS_QUICK:
            return _bounded(ARITHMETIC[type(sign)](*operands))
        if self._on_arrays and any(is_array(x) and not isinstance(x, np.generic) for x in operands):
            if type(sign) not in SIGNS:
                refuse(f"arithmetic ({excerpt(node)})")
            return self._apply(self._on_arrays.operate, [SIGNS[type(sign)], *operands], {})
        operands = tuple([x.item() if isinstance(x, np.number) else x for x in operands])
        if any(map(is_array, operands)):
            refuse(f"arithmetic ({excerpt(node)})")
        sequences = [x for x in operands if isinstance(x, list | tuple)]
        numbers = [x for x in operands if isinstance(x, int | float | complex)]
        if type(sign) not in ARITHMETIC or len(sequences) + len(numbers) != len(operands):
            raise unsupported(node)
        if sequences:
            times = numbers[0] if numbers and isinstance(numbers[0], int) else 1
            self._budget.spend(sum(map(self._budget.size, sequences)) * max(times, 1))
        elif isinstance(sign, ast.Pow) and abs(operands[1]) > _MAX_BITS:
            raise ExpressionError(f"{excerpt(node)} is too large")
        return _bounded(ARITHMETIC[type(sign)](*operands))


def _refusal(node: ast.expr, error: Exception) -> Error:
    kind = ArgumentTypeError if isinstance(error, TypeError) else ArgumentError
    return kind(f"{excerpt(node)}: {error}")


def _bounded(value: Any) -> Any:
    if isinstance(value, int) and abs(value) > 2**_MAX_BITS:
        raise ExpressionError("a number in the expression is too large")
    return value
