"""`translate`: from one framework's layout calls to another's.

The source is rewritten in place (`statements`, `rewrite`), and whatever is not a layout call stays.
Each layout call (`sites`) is read as a step (`meanings`), whose arguments are the user's own code.
The target's entries (`entries`) or rules (`targets`) write the step, or it is composed from other
steps (`decompose`). Each proposal is checked against the source on `samples` (`drafts`).
"""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from restride._errors import ArgumentError, TraceError
from restride._port.translate.given import read_given
from restride._port.translate.job import Job
from restride._port.translate.subject import subject_of
from restride._port.translate.symbols import UnwritableError
from restride._port.translate.targets import target_named

__all__ = ["Translation", "translate"]


@dataclass(frozen=True)
class Translation:
    """`code` is the statements for statements, and otherwise one expression over the inputs and the
    target's root name. `notes` are the traps nearby and the conditions under which it holds.
    `module` is the same code as a function, with its imports."""

    code: str
    notes: list[str]
    module: str = field(repr=False)

    def __str__(self) -> str:
        return "\n".join([self.code, *[f"# {note}" for note in self.notes]])


def translate(
    call: str | Callable[..., Any],
    *,
    to: str,
    shapes: Mapping[str, Any] | None = None,
    dtypes: Mapping[str, Any] | None = None,
    dialect: str | None = None,
    values: Mapping[str, Any] | None = None,
) -> Translation:
    """Rewrites the layout calls in an expression, statements or a function for another framework.

    A function may also be named, as "model.py:Block.forward" or "package.module:name". Variables,
    arithmetic, branches and other calls stay as they are written.

    With `shapes` the code is for those shapes, in which a string is an axis of any length. Without
    them it is for every shape, or a note states its condition, or a ValueError asks for the shape.
    Inputs are float32 unless `dtypes` names them. `values` has examples of the variables that are
    numbers or tuples. `dialect` says whose methods `x.view(...)` means.

    >>> rs.translate("q = self.qkv(x).view(B, N, 3, -1).unbind(2)", to="tensorflow").code
    'q = tf.unstack(tf.reshape(self.qkv(x), [B, N, 3, -1]), axis=2)'
    """
    target = target_named(to)
    try:
        subject = subject_of(call)
        given = read_given(
            shapes, dtypes, values, ast.parse(subject.text) if subject.text else None
        )
        return Translation(*Job(subject, given, target, dialect).run())
    except UnwritableError as reason:
        text = str(reason)
        is_whole = text.startswith("cannot ")
        raise ArgumentError(
            text if is_whole else f"cannot write this for {target.name}: {text}"
        ) from None
    except RecursionError:
        raise TraceError("the chain is too long to translate; do it in parts") from None
