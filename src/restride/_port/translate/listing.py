"""Translating source text, with the functions and constants that it uses, into one module."""

import ast
import builtins
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from restride._dialects import FRAMEWORKS, dialect_named
from restride._errors import ArgumentError
from restride._frontend.expressions.names import dialects_in
from restride._frontend.guess import likely_frameworks
from restride._port.definitions import Definition, ModuleScope, imports_in
from restride._port.translate.facts import INT, TENSOR, ValueFact, of_kind, of_value
from restride._port.translate.findings import Findings
from restride._port.translate.names import ImportedNames, framework_of, usual_module
from restride._port.translate.render import bound_in, dotted
from restride._port.translate.rewrite import Rewriter
from restride._port.translate.statements import Editor
from restride._port.translate.symbols import UnwritableError

_MAX_CARRIED = 24  # definitions; any more are imported from where they are
# Decorators that mean nothing once a function stands alone in another framework.
_DROPPED = {
    "staticmethod", "classmethod", "torch.compile", "torch.jit.script", "torch.jit.export",
    "torch.jit.ignore", "torch.fx.wrap", "tf.function", "mindspore.jit", "paddle.jit.to_static",
}  # fmt: skip


def free_names(tree: ast.AST) -> list[str]:
    """Those that are read before anything in it has bound them, in the order of the text."""
    found: dict[str, None] = {}

    def visit(node: ast.AST, bound: set[str]) -> None:
        if isinstance(node, ast.Name):
            if isinstance(getattr(node, "ctx", None), ast.Store):
                bound.add(node.id)
            elif node.id not in bound:
                found[node.id] = None
            return
        parts = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            for part in [
                *getattr(node, "decorator_list", ()),
                *node.args.defaults,
                *filter(None, node.args.kw_defaults),
            ]:
                visit(part, bound)
            bound.add(getattr(node, "name", ""))
            bound = bound | (
                bound_in(node) if isinstance(node, ast.FunctionDef) else bound_in(node.args)
            )
            parts = list(node.body) if isinstance(node.body, list) else [node.body]
        elif hasattr(node, "generators"):
            bound, parts = set(bound), [*node.generators, *parts[: -len(node.generators)]]
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            parts = [ast.Name(node.target.id), *parts]
        elif isinstance(node, ast.AnnAssign):
            parts = [*filter(None, [node.value]), node.target]
        elif isinstance(node, ast.Assign | ast.NamedExpr):
            parts = [parts[-1], *parts[:-1]]
        elif isinstance(node, ast.comprehension | ast.For):
            parts = [parts[1], parts[0], *parts[2:]]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            bound |= bound_in(node)
        for part in parts:
            visit(part, bound)

    visit(tree, set())
    return list(found)


def modules_of(
    tree: ast.AST, scope: ModuleScope | None, inputs: Iterable[str], dialect: str | None
) -> dict[str, str]:
    """The path of each name in it that stands for something imported."""
    free = [name for name in free_names(tree) if name not in inputs]
    imports = scope.imports() if scope else {}
    modules = {name: imports[name] for name in free if name in imports}
    attributes = [
        n for n in ast.walk(tree) if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)
    ]
    roots = {ast.unparse(node.value) for node in attributes}
    called = {dotted(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    named = dialect or next(iter(dialects_in(roots.intersection(free))), None)
    for name in free:
        is_defined = scope and (
            scope.definition(name) or scope.home_of(name) or not scope.is_pasted
        )
        path = None if name in modules or is_defined else usual_module(name, named)
        is_function = str(path).startswith(("restride.", "einops."))
        if path and name in (called if is_function else roots):
            used = [node.attr for node in attributes if ast.unparse(node.value) == name]
            if "." not in path or is_function or not all(_is_method(path, each) for each in used):
                modules[name] = path
    return modules | imports_in(ast.walk(tree))


def _is_method(path: str, attribute: str) -> bool:
    """As in `F.shape`, where F is a tensor and not torch.nn.functional."""
    dialect = dialect_named(path.partition(".")[0])
    return f"{path}.{attribute}" not in dialect.apis and dialect.member(attribute) is not None


def frameworks_of(
    tree: ast.AST, scope: ModuleScope | None, modules: Mapping[str, str]
) -> list[str]:
    """Those whose methods it may use. torch comes first, and NumPy last unless it is named."""
    names = ImportedNames(modules, dialect_named("numpy"))
    every = scope.imports() if scope else {}
    paths = [*modules.values()]
    for node in ast.walk(tree):
        if annotation := getattr(node, "annotation", None):
            paths += [
                every.get(each.id, "")
                for each in ast.walk(annotation)
                if isinstance(each, ast.Name)
            ]
    named, imported = (
        [f for f in FRAMEWORKS if f in map(framework_of, each)] for each in (paths, every.values())
    )
    methods = {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and not names.path(node) and dotted(node.value) != "self"
    } - {"shape", "ndim"}
    if any(isinstance(node, ast.Subscript) for node in ast.walk(tree)):
        methods.add("__getitem__")
    entries = [names.entry(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)]
    is_numpy = any(
        api and api.path.startswith("np.") and api.overloads[0].is_spelling for api in entries
    )
    found = likely_frameworks(named, [] if is_numpy else imported, methods)
    return (
        found
        if "numpy" in named
        else sorted(found, key=lambda name: (name != "torch", name != "numpy"))
    )


@dataclass
class Listing:
    """The parts of the module that come before the translated code."""

    findings: Findings
    imports: dict[str, str] = field(default_factory=dict)  # the path of each name
    definitions: dict[str, str] = field(default_factory=dict)
    unresolved: list[str] = field(default_factory=list)
    has_foreign_annotations: bool = False
    _carried: dict[str, str] = field(default_factory=dict)  # the source of each definition

    def rewritten(
        self,
        text: str,
        scope: ModuleScope | None,
        modules: Mapping[str, str],
        known: Mapping[str, ValueFact],
    ) -> tuple[str, ValueFact]:
        """Of statements, or of one `def`. Also gives what is known of the last value."""
        tree, findings = ast.parse(text), self.findings
        node = tree.body[0] if scope and isinstance(tree.body[0], ast.FunctionDef) else None
        if node and node.body[0].lineno == node.lineno:
            return self.rewritten(ast.unparse(tree), scope, modules, known)
        root = findings.target.dialect.root
        if root in (bound_in(tree) | set(free_names(tree)) | known.keys()) - modules.keys():
            raise ArgumentError(
                f"an input is named {root}, as {findings.target.name} itself is; rename it"
            )
        findings.taken |= bound_in(tree) | set(free_names(tree))
        variables = {
            name: _constant(scope, name)
            for name in free_names(tree)
            if scope and name not in modules and not hasattr(builtins, name)
        }
        if node:
            variables |= {
                each.arg: _parameter(each)
                for each in ast.walk(node.args)
                if isinstance(each, ast.arg)
            }
        rewriter = Rewriter(
            findings, ImportedNames(modules, findings.dialect), variables | dict(known)
        )
        editor = Editor(text, rewriter, bound_in(node.args) if node else set())
        editor.block(node.body if node else tree.body)
        result = editor.text()
        if node:
            result = self._with_header(result, rewriter, scope.imports() if scope else {})
        for name in free_names(ast.parse(result)):
            self._resolve(name, scope, modules)
        return result, editor.last

    def _with_header(self, text: str, rewriter: Rewriter, imports: Mapping[str, str]) -> str:
        (node,) = ast.parse(text).body
        assert isinstance(node, ast.FunctionDef)
        names = ImportedNames({**imports, **rewriter.names.modules}, self.findings.dialect)
        target, annotations = self.findings.target, Rewriter(self.findings, names, {})
        parameters = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)]
        for owner, name in [*[(each, "annotation") for each in parameters], (node, "returns")]:
            if annotation := getattr(owner, name):
                setattr(owner, name, annotation := annotations.annotation(annotation))
                used = set(free_names(annotation)) - {target.dialect.root, *dir(builtins)}
                self.has_foreign_annotations |= bool(used)
        node.args.defaults = [rewriter.value(each)[0] for each in node.args.defaults]
        node.args.kw_defaults = [each and rewriter.value(each)[0] for each in node.args.kw_defaults]
        node.decorator_list = [
            each
            for each in node.decorator_list
            if (names.path(callee := getattr(each, "func", each)) or dotted(callee)) not in _DROPPED
        ]
        return with_header(text, node)

    def _resolve(self, name: str, scope: ModuleScope | None, modules: Mapping[str, str]) -> None:
        if name == self.findings.target.dialect.root and name not in modules:
            return
        found = scope.definition(name) if scope else None
        if found and (name in self._carried or len(self._carried) < _MAX_CARRIED):
            self._carry(name, found)
        elif path := modules.get(name) or (scope and scope.home_of(name)):
            if self.imports.setdefault(name, path) != path:
                raise UnwritableError(f"two of its modules give the name {name} different meanings")
        elif scope and not hasattr(builtins, name) and name not in self.unresolved:
            self.unresolved.append(name)

    def _carry(self, name: str, definition: Definition) -> None:
        if name in self._carried:
            if self._carried[name] not in (definition.text, ""):
                raise UnwritableError(f"two of its modules give the name {name} different meanings")
            return
        self._carried[name] = definition.text
        modules = modules_of(ast.parse(definition.text), definition.scope, (), None)
        text, _ = self.rewritten(*definition, modules, {})
        if text not in self.definitions.values():
            self.definitions[name] = text

    def exclude(self, name: str) -> None:
        """The main function, which may call itself."""
        self._carried[name] = ""

    def module(self, function: str) -> str:
        lines = ["from __future__ import annotations", ""] * self.has_foreign_annotations
        imports = [self.findings.target.imports, *[_import(*pair) for pair in self.imports.items()]]
        lines += sorted(set(imports), key=lambda line: (line.startswith("from"), line))
        return "\n\n\n".join(["\n".join(lines), *self.definitions.values(), function]) + "\n"


def _import(name: str, path: str) -> str:
    parent, _, last = path.rpartition(".")
    statement = f"from {parent} import {last}" if parent else f"import {last}"
    return statement if name == last else f"{statement} as {name}"


def _constant(scope: ModuleScope, name: str) -> ValueFact:
    if definition := scope.definition(name):
        match ast.parse(definition.text).body:
            case [ast.Assign([ast.Name()], value) | ast.AnnAssign(_, _, ast.expr() as value)]:
                with suppress(ValueError, TypeError):
                    return of_value(ast.literal_eval(value)).stored()
    return ValueFact()


def _parameter(node: ast.arg) -> ValueFact:
    annotation = ast.unparse(node.annotation) if node.annotation else ""
    if annotation.endswith(("Tensor", "ndarray")) and dotted(node.annotation or node):
        return of_kind(TENSOR)
    if annotation.endswith("dtype") or node.arg.endswith("dtype"):
        return of_kind("dtype")
    return of_kind(INT) if annotation == "int" else ValueFact()


def with_header(
    text: str, node: ast.FunctionDef, remarks: Sequence[str] = (), checks: Sequence[str] = ()
) -> str:
    """The text of a `def`, with the header that `node` has now, and with these first lines."""
    lines, first = text.split("\n"), node.body[0]
    start = min(each.lineno for each in [first, *getattr(first, "decorator_list", ())]) - 1
    indent, after = (
        lines[start][: first.col_offset],
        (first.end_lineno or 0) if ast.get_docstring(node) else None,
    )
    lines[after or start : after or start] = [f"{indent}{check}" for check in checks]
    while not lines[start - 1].strip() or lines[start - 1].lstrip().startswith("#"):
        start -= 1
    body, node.body = node.body, [ast.Pass()]
    header, node.body = ast.unparse(node).split("\n")[:-1], body
    for each in ast.walk(node.args):  # `ast.unparse` leaves out the spaces in `n: int = 4`
        if isinstance(each, ast.arg) and each.annotation:
            header[-1] = header[-1].replace(f"{ast.unparse(each)}=", f"{ast.unparse(each)} = ")
    comments = [f"{indent}# {' '.join(remark.split())}" for remark in remarks]
    return "\n".join([*header, *comments, *lines[start:]]).rstrip()
