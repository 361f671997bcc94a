"""The names and calls that the user's manual shows, pinned in api.txt.

A released line may change only with an upgrade step in CHANGELOG.md.
"""

import dataclasses
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from restride._dispatch.operators import OPERATORS

ROOT = Path(__file__).parents[1]
PAGES = [p for p in (ROOT / "docs").glob("*.md") if p.stem not in ("design", "contributing")]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *PAGES])


def is_shown(name):
    """Whether the manual names it as code."""
    return bool(re.search(rf"[`.]{name}\b", MANUAL))


def signature(function):
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))


def members(name, kind):
    fields = (
        [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    )
    for member in sorted({*vars(kind), *fields}):
        if member == "__call__" or (not member.startswith("_") and is_shown(member)):
            value = getattr(kind, member, None)
            yield f"{name}.{member}{signature(value) if inspect.isfunction(value) else ''}"


def public():
    for name in sorted(rs.__all__):
        value = getattr(rs, name)
        is_class = isinstance(value, type)
        # The other classes are results, which programs do not construct.
        yield name + (signature(value) if not is_class or name == "ConcatBuffer" else "")
        yield from members(name, value) if is_class else ()
    yield from members("fuse(fn)", type(rs.fuse(np.flip)))


def test_the_public_api_is_as_pinned():
    assert list(public()) == Path(__file__).with_name("api.txt").read_text().splitlines()


def test_the_manual_shows_every_public_function():
    """Each operator has a generated page. The classes of results are shown by their members."""
    others = [name for name in rs.__all__ if name not in OPERATORS and name.islower()]
    assert [name for name in others if not is_shown(name)] == []


def test_nothing_else_looks_public():
    assert {name for name in vars(rs) if not name.startswith("_")} <= {*rs.__all__, "dialects"}


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        ("reshape(x, 5)", rs.ArgumentError),
        ("reshape(x, 'a')", rs.ArgumentTypeError),
        ("flip(x, 2)", rs.AxisError),
        ("x[9]", rs.BoundsError),
        ("torch.reshape(x, [5])", rs.OperationError),
        ("x @ x", rs.TraceError),
        ("flip(", rs.ExpressionError),
    ],
)
def test_refusals_can_be_caught_by_their_public_class(call, kind):
    with pytest.raises(kind):
        rs.evaluate(call, {"x": np.arange(4)})
