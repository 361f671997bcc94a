"""What the parts of one translation share, and what they find on the way."""

import ast
import builtins
from dataclasses import dataclass, field
from itertools import chain, count

from restride._dialects.table import Dialect
from restride._errors import Error
from restride._port.translate.render import dotted
from restride._port.translate.writer import Target


@dataclass
class Findings:
    dialect: Dialect  # whose methods the source is read as
    rivals: list[str]  # the other frameworks whose methods they might be
    target: Target
    taken: set[str]  # every name in the source, and those made since
    has_dtypes: bool  # some were given, so every other input is float32
    may_leave: bool = False  # a rare layout function that cannot be written stays, with a note
    needs_trace: bool = False  # a call is left as it is, and a trace on fixed shapes may write it
    temporaries: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)  # what is called, but is not layout
    refusals: list[Error] = field(default_factory=list)  # why a framework's call was passed
    layout_count: int = 0
    verdicts: dict[str, set[str]] = field(default_factory=dict)  # of each rival, on each call

    def fresh(self, prefix: str) -> str:
        """An unused name for a temporary ("t"), or for a loop's variable ("i")."""
        numbered = (f"{prefix}{number}" for number in count(1))
        names = chain("ijk" if prefix == "i" else "", numbered)
        name = next(name for name in names if name not in self.taken)
        if prefix == "t":
            self.taken.add(name)
            self.temporaries.add(name)
        return name

    def is_pure(self, node: ast.AST) -> bool:
        """Whether all its calls are the target's layout calls, or builtins."""
        dialect = self.target.dialect
        for call in ast.walk(node):
            if isinstance(call, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
                return False
            if isinstance(call, ast.Call) and not isinstance(call.func, ast.Lambda | ast.Call):
                name = dotted(call.func) or ""
                is_method = isinstance(call.func, ast.Attribute) and dialect.member(call.func.attr)
                is_builtin = name.startswith("math.") or (
                    hasattr(builtins, name) and name != "next"
                )
                if not (name in dialect.apis or is_builtin or is_method) or name in self.passed:
                    return False
        return True
