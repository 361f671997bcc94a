"""Whose tensors some code is written for, judged by what it names, imports and calls."""

from collections.abc import Collection

from restride._dialects import dialect_named, frameworks_with


def likely_frameworks(
    named: Collection[str], imported: Collection[str], methods: Collection[str]
) -> list[str]:
    """Likeliest first. `named` are those that the code itself uses, `imported` those that its
    module imports, and `methods` the attributes that it asks of its variables."""
    if others := [name for name in named if name != "numpy"]:
        return others
    # Naming NumPy settles little, since the code may use it only for arithmetic on shapes.
    others = [name for name in imported if name != "numpy"]
    if not others:
        found = frameworks_with(methods)
        is_known = any(map(dialect_named(found[0]).member, methods))
        return ["numpy"] if not is_known or ((named or imported) and "numpy" in found) else found
    if not named and "numpy" not in imported:
        return others
    foreign = [method for method in methods if not dialect_named("numpy").member(method)]
    having = [name for name in others if any(map(dialect_named(name).member, foreign))]
    return [*having, "numpy"] if having else ["numpy", *others]
