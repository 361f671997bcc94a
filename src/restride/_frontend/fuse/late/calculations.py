"""Casts and arithmetic as steps, planned once for each set of layouts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from restride._frontend.fuse.late import indexing, lowering
from restride._frontend.fuse.late.arrays import Arrays, Declined, order_of, strides_in_order
from restride._frontend.fuse.late.miniatures import enlarged, miniature
from restride._frontend.fuse.late.steps import Step, byte_reach
from restride._libraries.operations import Operation
from restride._libraries.rules import NUMBERS, Rule, cast_rule, rule_for
from restride._plan.computed import Computed, Read
from restride._plan.formula import Operand, type_number
from restride._plan.layout import Layout

NUMPY_NUMBERS = {kind for kind in np.sctypeDict.values() if np.dtype(kind).kind in "biuf"}
_REUSED_BYTES = 256 << 10  # from here NumPy may write a result over a temporary operand


@dataclass(eq=False, slots=True, kw_only=True)
class Calculation(Step):
    """It keeps the library's own call, which is made after all if the core has doubts."""

    arrays: Arrays
    operation: Operation
    rule: Rule
    layouts: Sequence[Layout]  # of the operands; a number has no axes
    types: Sequence[type]
    own_dtype: Any  # the result's, as the library names it
    may_reorder: bool  # whether NumPy would give it other strides if an operand were temporary


def lower(arrays: Arrays, operation: Operation, operands: Sequence[Any], key: Any) -> Step | str:
    """Or the reason why the library must run it."""
    try:
        step: Step | str = _lower(arrays, operation, operands)
    except Declined as reason:
        step = str(reason)
    except Exception as error:  # the library will raise its own
        step = f"restride cannot plan it ({error})"
    lowering.remember(key, step)
    return step


def _lower(arrays: Arrays, operation: Operation, operands: Sequence[Any]) -> Calculation:
    library, types = arrays.library, list(map(type, operands))
    layouts, kinds, small = [], [], []
    for x, cls in zip(operands, types, strict=True):
        is_number = cls in NUMBERS or cls in NUMPY_NUMBERS
        layout = (
            Layout((), (), 0, 0, np.dtype(NUMBERS.get(cls, cls))) if is_number else arrays.layout(x)
        )
        if type_number(layout.dtype) is None:
            raise Declined(f"restride does not compute with {layout.dtype}")
        layouts.append(layout)
        kinds.append(cls if cls in NUMBERS else (layout.dtype, not layout.ndim))
        small.append(cls(1) if is_number else miniature(library, layout))
    shape = np.broadcast_shapes(*[x.shape for x in layouts])
    if not shape or not math.prod(shape):
        raise Declined("it is empty, or has no axes")
    with np.errstate(all="ignore"):
        result = operation.run(small)
    strides, dtype = enlarged(library, result, shape)
    if operation.returning:
        if shape != layouts[0].shape or layouts[0].may_overlap:
            raise Declined("its result does not fit its target")
        strides = strides_in_order(shape, order_of(layouts[0].strides))
    if operation.name == "cast":
        rule = cast_rule(library, layouts[0].dtype, dtype)
    else:
        rule = rule_for(library, operation, kinds)
    if rule is None or rule.dtype != dtype:
        raise Declined("restride cannot match the library's result for these dtypes")

    order = order_of(strides)
    steps = [indexing.broadcast_steps(x, shape) for x in layouts]
    reads = [
        Read(Operand(i, x.dtype), 0, tuple([steps[i][axis] for axis in order]))
        for i, x in enumerate(layouts)
    ]
    in_memory = tuple([shape[axis] for axis in order])
    work = Computed.whole(in_memory, reads, rule.instructions, library.name == "numpy")
    reused = [x for x in layouts if x.shape == shape and x.size * dtype.itemsize >= _REUSED_BYTES]
    return Calculation(
        work,
        dtype,
        [byte_reach(x.axes, x.dtype) for x in layouts],
        shape,
        strides,
        dtypes=[x.dtype for x in layouts],
        arrays=arrays,
        operation=operation,
        rule=rule,
        layouts=layouts,
        types=types,
        own_dtype=result.dtype,
        may_reorder=work.warns and any(order_of(x.strides) != order for x in reused),
    )
