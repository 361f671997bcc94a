"""Makes modules from a dialect's table, with the same paths as the framework's own."""

import inspect
import sys
from types import ModuleType
from typing import Any

from restride._dialects.table import Api, dialect_named


def publish(module_name: str) -> None:
    """Fills `restride.dialects.<name>`, so that `import ....torch.nn.functional` works too."""
    dialect = dialect_named(module_name.rpartition(".")[2])
    entries = {path: _function(api, module_name) for path, api in dialect.apis.items()}
    entries = {path: dialect.constant(path, entries.get(path)) for path in dialect.paths}
    # Longest first: a name that is both callable and a namespace (`Tensor`) keeps its members.
    for path, entry in sorted(entries.items(), key=lambda e: -len(e[0])):
        *parents, name = path.split(".")[1:]
        module = sys.modules[module_name]
        for parent in parents:
            module = _submodule(module, parent)
        if isinstance(members := vars(module).get(name), ModuleType):
            vars(entry).update({key: getattr(members, key) for key in members.__all__})
        _export(module, name, entry)


def _submodule(module: ModuleType, name: str) -> ModuleType:
    if name not in vars(module):
        vars(module).setdefault("__path__", [])
        child = ModuleType(f"{module.__name__}.{name}")
        sys.modules[child.__name__] = child
        _export(module, name, child)
    return vars(module)[name]  # type: ignore[no-any-return]


def _export(module: ModuleType, name: str, entry: Any) -> None:
    setattr(module, name, entry)
    names = vars(module).setdefault("__all__", [])
    if name not in names:
        names.append(name)


def _function(api: Api, module_name: str) -> Any:
    """A plain function, so that the table's own classes stay private."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return api(*args, **kwargs)

    signatures = []
    for overload in api.overloads:
        parameters = list(overload.signature.parameters.values())
        if api.role == "layer":  # its inputs come later, when the instance is called
            del parameters[: sum(p.kind is p.POSITIONAL_ONLY for p in parameters) or 1]
        signatures.append(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))
    call.__module__, call.__qualname__ = module_name, api.path.partition(".")[2]
    call.__name__ = api.path.rpartition(".")[2]
    call.__doc__ = "\n".join(f"{api.path}{signature}" for signature in signatures)
    if len(signatures) == 1:
        call.__signature__ = signatures[0]  # type: ignore[attr-defined]
    call.autograph_info__ = None  # type: ignore[attr-defined]  # or tf.function rewrites it
    return call
