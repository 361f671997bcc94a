"""Python files: finding them, reading them as their authors saved them, and writing them back."""

import ast
import difflib
import errno
import functools
import io
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from restride._errors import ArgumentError
from restride._support.atomic import replacing

_SILENCE = re.compile(r"#\s*restride\s*[:：]\s*ignore\b")


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    """A folder gives its .py files, apart from hidden folders and virtual environments."""

    def fail(error: OSError) -> None:
        raise error

    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for folder, inner, names in os.walk(path, onerror=fail):
            is_environment = [Path(folder, name, "pyvenv.cfg").exists() for name in inner]
            kept = zip(inner, is_environment, strict=True)
            inner[:] = sorted(name for name, skip in kept if not skip and name[0] != ".")
            yield from (Path(folder, n) for n in sorted(names) if n.endswith(".py") and n[0] != ".")


class Tree:
    """A module, and where its nodes are."""

    def __init__(self, module: cst.Module) -> None:
        self.module = module

    @functools.cached_property
    def positions(self) -> Mapping[cst.CSTNode, CodeRange]:
        return MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)

    @functools.cached_property
    def lines(self) -> list[str]:
        return _lines(self.module.code)

    @functools.cached_property
    def silenced(self) -> set[int]:
        return {
            place.start.line
            for node, place in self.positions.items()
            if isinstance(node, cst.Comment) and _SILENCE.search(node.value)
        }


class Source(Tree):
    def __init__(self, path: Path) -> None:
        if path.suffix == ".ipynb":
            raise ArgumentError("this is a notebook; export it as a .py file first")
        if path.exists() and not path.is_file():
            raise ArgumentError("this is not a regular file")
        self.path, self._saved = path, path.read_bytes()
        super().__init__(_parsed(self._saved))

    def write(self, new: Tree) -> None:
        """Only the lines that differ are replaced, since LibCST does not give back every odd
        spacing as it was."""
        saved = self._saved.splitlines(keepends=True)
        old, fixed = (tree.module.bytes.splitlines(keepends=True) for tree in (self, new))
        if saved != old:
            matcher = difflib.SequenceMatcher(None, old, fixed, autojunk=False)
            for tag, i, j, k, m in reversed(matcher.get_opcodes()):
                if tag != "equal":
                    if _stripped(saved[i:j]) != _stripped(old[i:j]):
                        raise ArgumentError(f"line {i + 1} cannot be rewritten exactly; no change")
                    ending = saved[j - 1][len(saved[j - 1].rstrip(b"\r\n")) :]
                    saved[i:j] = [b"".join(fixed[k:m]).rstrip(b"\r\n") + ending]
            fixed = saved
        if self.path.read_bytes() != self._saved:
            raise ArgumentError("the file changed while it was being checked; no change")
        if not os.access(self.path, os.W_OK):
            raise PermissionError(errno.EACCES, "the file is read-only")
        with replacing(self.path) as temporary:
            temporary.write_bytes(b"".join(fixed))


def _stripped(lines: list[bytes]) -> list[bytes]:
    return [line.rstrip(b"\r\n") for line in lines]


def _lines(text: str) -> list[str]:
    return [line.rstrip("\n") for line in io.StringIO(text, newline=None)]


def _parsed(data: bytes) -> cst.Module:
    """Python's own parser goes first. It names a fault's line, and it refuses nesting that would
    overflow LibCST's stack. LibCST may still know syntax that is newer than this Python."""
    problem = None
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(data)
    except (RecursionError, MemoryError):
        raise ArgumentError("the code nests too deeply") from None
    except (SyntaxError, ValueError) as error:
        line = f"line {error.lineno}: " if getattr(error, "lineno", 0) else ""  # type: ignore[union-attr]
        problem = line + str(getattr(error, "msg", error))
        if re.search("too many|null bytes", problem):
            raise ArgumentError(problem + _encoding_hint(problem)) from None
    try:
        return cst.parse_module(data)
    except (cst.ParserSyntaxError, cst.CSTValidationError, SyntaxError, ValueError) as error:
        problem = problem or str(error).partition("\n")[0]
        hint = _encoding_hint(f"{problem} {error}")
        raise ArgumentError(problem + hint) from None


def _encoding_hint(problem: str) -> str:
    is_encoding = re.search("decode|encoding|null bytes", problem)
    return "; save the file as UTF-8, or name its encoding in a coding line" if is_encoding else ""
