"""WindowRead a recipe, and checking all that can be checked without a checkpoint.

Users keep their recipes, so every later version must read what this one does. docs/converting.md
specifies the format.
"""

import os
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from restride._dialects import dialect_named
from restride._errors import ArgumentError, ArgumentTypeError, Error
from restride._files.convert.patterns import Pattern
from restride._frontend.expressions.parse import parse
from restride._support.user_text import plain_punctuation, suggestion

VERSION = 1
RESERVED = ("config", "ranks")
_KEYS = ("version", "dialect", "values", "rule")
_FLAGS = ("drop", "optional", "same_shape")
_RULE_KEYS = ("from", "to", "do", "shape", *_FLAGS)
_MAX_BYTES = 16 << 20


class RecipeError(ArgumentError):
    """A recipe is not valid, or does not fit the checkpoint."""


@dataclass(frozen=True, eq=False)
class Rule:
    number: int
    variables: list[str]  # what the expression calls each of `sources`
    sources: list[Pattern]
    targets: list[Pattern]  # none if it drops its tensors
    is_list: bool  # whether the expression gives a list, with an entry for each of `targets`
    do: str | None
    shapes: list[str]  # an expression for each of `sources`, or none
    optional: bool
    same_shape: bool

    def __str__(self) -> str:
        return f"rule {self.number} ({self.sources[0].text})"


class Recipe(NamedTuple):
    dialect: str | None
    values: dict[str, str]  # expressions
    rules: list[Rule]


@contextmanager
def blaming(*labels: object) -> Iterator[None]:
    """Starts the message of a refusal with the rule, and the tensor, that it is about."""
    try:
        yield
    except Error as error:
        raise RecipeError(": ".join(map(str, [*labels, error]))) from error


def read_recipe(recipe: str | os.PathLike[str] | Mapping[str, Any]) -> Recipe:
    if isinstance(recipe, Mapping):
        return _recipe(recipe)
    if not isinstance(recipe, str | os.PathLike):
        raise ArgumentTypeError(f"a recipe is a file's name or a dict, not {type(recipe).__name__}")
    with Path(recipe).expanduser().open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    with blaming(os.fspath(recipe)):
        if len(data) > _MAX_BYTES:
            raise RecipeError("it is too large for a recipe, which comes before the inputs")
        try:
            text = data.decode("utf-8-sig")
            table = tomllib.loads(text)
        except UnicodeDecodeError:
            raise RecipeError("it is not UTF-8 text; save the recipe as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise RecipeError(f"it is not valid TOML: {error}{_odd_sign(text, error)}") from None
        return _recipe(table)


def _odd_sign(text: str, error: Exception) -> str:
    """Names the full-width or typographic sign on the line that TOML refused, if there is one."""
    for number, line in enumerate(text.split("\n"), 1):
        odd = [sign for sign in line.partition("#")[0] if plain_punctuation(sign) != sign]
        if odd and f"line {number}," in str(error):
            return f"; write {plain_punctuation(odd[0])!r} in place of {odd[0]!r}"
    return ""


def _recipe(table: Mapping[str, Any]) -> Recipe:
    version = table.get("version", VERSION)  # first, since a later version may have other keys
    if type(version) is not int or version != VERSION:
        raise RecipeError(f"it has version {version!r}, and this restride reads version {VERSION}")
    _check_keys(table, _KEYS)
    dialect = _typed(table, "dialect", str, "a framework's name", None)
    if dialect is not None:
        dialect_named(dialect)
    values = _typed(table, "values", dict, "a table", {})
    for name in values:
        _check_variable(name, RESERVED)
    expressions = {name: _expression(f"values.{name}", value) for name, value in values.items()}
    rules = []
    for number, fields in enumerate(_typed(table, "rule", list, "written as [[rule]]", []), 1):
        with blaming(f"rule {number}"):
            rules.append(_rule(number, fields, [*RESERVED, *values]))
    return Recipe(dialect, expressions, rules)


def _rule(number: int, fields: Any, taken: Collection[str]) -> Rule:
    if not isinstance(fields, Mapping):
        raise RecipeError("it must be a table, written as [[rule]]")
    _check_keys(fields, _RULE_KEYS)
    drop, optional, same_shape = (_typed(fields, k, bool, "true or false", False) for k in _FLAGS)
    given = _typed(fields, "from", str | dict, "a name, or a table of names", None)
    if not given:
        raise RecipeError("it has no `from`")
    named = given if isinstance(given, dict) else {"x": given}
    for variable in named:
        _check_variable(variable, taken)
    kinds: dict[str, str] = {}
    sources = [_pattern("from", text, kinds) for text in named.values()]
    if any(source.fields != sources[0].fields for source in sources):
        raise RecipeError("the names in `from` must all have the same placeholders")
    if drop and (others := fields.keys() & {"to", "do", "shape", "same_shape"}):
        raise RecipeError(f"it drops its tensors, so it cannot have `{min(others)}`")
    to = _typed(fields, "to", str | list, "a name, or a list of names", None)
    if to is None:
        targets, is_list = [] if drop else sources, len(sources) > 1
    else:
        is_list, declared = isinstance(to, list), dict(kinds)
        targets = [_pattern("to", text, kinds) for text in (to if is_list else [to])]
        _check_targets(sources, targets, kinds.keys() - declared.keys())
    do = _typed(fields, "do", str, "an expression in quotes", None)
    if do is not None:
        _expression("do", do)
    elif targets and [x.gathers for x in sources] != [x.gathers for x in targets]:
        raise RecipeError("`from` and `to` do not name as many tensors, so it needs a `do`")
    shapes = _shapes(fields.get("shape"), list(named))
    return Rule(number, list(named), sources, targets, is_list, do, shapes, optional, same_shape)


def _check_targets(sources: list[Pattern], targets: list[Pattern], described: set[str]) -> None:
    if not targets:
        raise RecipeError("`to` is empty; to drop a tensor, write drop = true")
    for target in targets:
        if unknown := target.fields - sources[0].fields:
            raise RecipeError(f"`to` has {{{min(unknown)}}}, which `from` does not have")
        if late := target.fields & described:
            raise RecipeError(f"what {{{min(late)}}} matches must be said in `from`, not in `to`")


def _shapes(given: Any, variables: list[str]) -> list[str]:
    if given is None:
        return []
    table = given if isinstance(given, dict) else dict.fromkeys(variables, given)
    if table.keys() != set(variables):
        raise RecipeError(f"`shape` must have an entry for each of {', '.join(variables)}")
    return [_expression("shape", table[variable]) for variable in variables]


def _expression(key: str, value: Any) -> str:
    """A string is an expression. A number stands for itself, and a list may hold both."""
    if isinstance(value, list):
        return f"[{', '.join(_expression(key, item) for item in value)}]"
    if not isinstance(value, str | int | float):
        raise RecipeError(f"`{key}` must be a number, an expression in quotes or a list of those")
    with blaming(f"`{key}`"):
        parse(str(value))
    return str(value)


def _pattern(key: str, text: Any, kinds: dict[str, str]) -> Pattern:
    if not isinstance(text, str) or not text:
        raise RecipeError(f"`{key}` must hold names in quotes, not {text!r}")
    return Pattern(text, kinds)


def _check_variable(name: Any, taken: Collection[str]) -> None:
    if not (isinstance(name, str) and name.isidentifier()):
        raise RecipeError(f"{name!r} cannot be a name in an expression")
    if name in taken:
        raise RecipeError(f"the name {name} already has another meaning in expressions")


def _check_keys(table: Mapping[str, Any], known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            hint = suggestion(str(key), known) or f"; the keys are {', '.join(known)}"
            raise RecipeError(f"unknown key `{key}`{hint}")


def _typed(table: Mapping[str, Any], key: str, kind: Any, wanted: str, default: Any) -> Any:
    if key in table and not isinstance(table[key], kind):
        raise RecipeError(f"`{key}` must be {wanted}, not {repr(table[key])[:80]}")
    return table.get(key, default)
