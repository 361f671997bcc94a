"""What a computed box does to its elements: operands, and instructions on them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._plan.box import Fill
from restride._support.dtypes import name_of

# In the order of Type and Op in csrc/kernels/chain.h. Operations have NumPy's names.
TYPES = (
    "bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64",
    "float16", "bfloat16", "float32", "float64",
)  # fmt: skip
CORE_OPS = (
    "cast", "negative", "absolute", "rint", "add", "subtract", "multiply", "divide",
    "minimum", "maximum", "less", "less_equal", "equal", "not_equal", "where",
)  # fmt: skip
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
HALVES = ("float16", "bfloat16")
MAX_OPERANDS, MAX_CORE_INSTRUCTIONS = 32, 128  # as in csrc/select/formula.h

_EXCHANGED = {"greater": "less", "greater_equal": "less_equal"}
_BOOL, _FLOAT = np.dtype(bool), np.dtype(np.float32)


class Instruction(NamedTuple):
    """One of `CORE_OPS`, of `COMPARISONS`, or "clip". An argument i >= 0 is operand i, and ~i is
    the result of instruction i."""

    op: str
    dtype: np.dtype[Any]  # of the arguments, or for a cast of the result
    arguments: tuple[int, ...]

    @property
    def result_dtype(self) -> np.dtype[Any]:
        return _BOOL if self.op in COMPARISONS else self.dtype


class Pick(NamedTuple):
    """Operand `index` holds positions on an axis of the source. Negative ones count back."""

    index: int  # type: ignore[assignment]
    length: int
    step: int


class Operand(NamedTuple):
    source: int | Fill
    dtype: np.dtype[Any]
    pick: Pick | None = None


class Formula(NamedTuple):
    """Its result is that of the last instruction, or with none, operand 0."""

    operands: tuple[Operand, ...]
    instructions: tuple[Instruction, ...] = ()

    @property
    def result(self) -> int:
        return -len(self.instructions)

    def text(self, names: Sequence[str]) -> str:
        """As Python, with these names for the operands. A value that is used twice gets a name."""
        uses = [a for instruction in self.instructions for a in instruction.arguments]
        values = dict(enumerate(names))
        for i, (_, _, pick) in enumerate(self.operands):
            values[i] = f"take({names[i]}, {names[pick.index]})" if pick else names[i]
        lines = []
        for i, (op, dtype, arguments) in enumerate(self.instructions):
            function = name_of(dtype) if op == "cast" else op
            values[~i] = f"{function}({', '.join([values[a] for a in arguments])})"
            if uses.count(~i) > 1:
                lines.append(f"t{i} = {values[~i]}")
                values[~i] = f"t{i}"
        return "; ".join([*lines, values[self.result]])

    def in_numpy(self, operands: Sequence[Any], cast: Any = None) -> Any:
        """NumPy's own result, a step at a time."""
        values = dict(enumerate(operands))
        last_use = {a: i for i, step in enumerate(self.instructions) for a in step.arguments}
        for i, (op, dtype, arguments) in enumerate(self.instructions):
            given = [values[a] for a in arguments]
            values[~i] = (
                (cast or np.astype)(np.asarray(given[0]), dtype)
                if op == "cast"
                else getattr(np, op)(*given)
            )
            for done in {a for a in arguments if last_use[a] == i}:
                del values[done]
        return values[self.result]


def type_number(dtype: np.dtype[Any]) -> int | None:
    """Its place in `TYPES`, if the core can compute with it."""
    name = name_of(dtype)
    return TYPES.index(name) if name in TYPES and dtype.isnative else None


def for_core(formula: Formula) -> list[tuple[int, int, tuple[int, ...]]]:
    """The instructions as the core takes them. Like NumPy and torch, it computes on 16-bit floats
    by rounding the result for float32."""
    result: list[tuple[int, int, tuple[int, ...]]] = []
    first = len(formula.operands)
    numbers = {i: i for i in range(first)}

    def emit(op: str, dtype: np.dtype[Any], *arguments: int) -> int:
        if op == "clip":
            return emit("minimum", dtype, emit("maximum", dtype, *arguments[:2]), arguments[2])
        if op in _EXCHANGED:
            return emit(_EXCHANGED[op], dtype, *arguments[::-1])
        result.append((CORE_OPS.index(op), TYPES.index(name_of(dtype)), arguments))
        return first + len(result) - 1

    for i, (op, dtype, arguments) in enumerate(formula.instructions):
        given = [numbers[a] for a in arguments]
        if op == "cast" or name_of(dtype) not in HALVES:
            numbers[~i] = emit(op, dtype, *given)
            continue
        kept = op == "where"
        wide = emit(op, _FLOAT, *given[:kept], *[emit("cast", _FLOAT, a) for a in given[kept:]])
        numbers[~i] = wide if op in COMPARISONS else emit("cast", dtype, wide)
    return result
