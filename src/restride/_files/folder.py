"""A Hugging Face model folder: weights in one file or in shards with an index, and other files."""

import json
import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from restride._files import pytorch, safetensors
from restride._files.meaning import merged
from restride._files.store import Archive, Contents, FileError, Member, Result, Scratch, first_bytes
from restride._files.trees import Carrier, entries, sync_tree
from restride._files.unfinished import replacing_folder
from restride._support.atomic import inherit

DEFAULT_SHARD = 5 * 10**9
_INDEX = ".index.json"
# In the order in which transformers, diffusers and PEFT look for them.
_STEMS = ("model", "diffusion_pytorch_model", "adapter_model")
_USUAL = [f"{stem}.safetensors" for stem in _STEMS]
_USUAL += ["pytorch_model.bin", *(f"{stem}.bin" for stem in _STEMS[1:])]
_WEIGHTS = re.compile(
    r"(?P<stem>.+?)(\.\w+)?(-\d+-of-\d+)?(\.\w+)?\.(safetensors|bin|h5|msgpack|ot)(\.index.*\.json)?"
)
_OTHER_STEMS = ("pytorch_model", "tf_model", "flax_model", "rust_model", "consolidated")
_NOT_COPIED = (".git", ".cache")  # they record the old weights' history and checksums
_ENTRY_BYTES = 80  # of a header's entry, apart from the name and the shape
_HEADER_BYTES = 64  # of a header, apart from its entries and its metadata


def weights_in(folder: Path) -> Path | None:
    """The file that holds or lists the folder's weights."""
    for name in _USUAL:
        for path in (folder / name, folder / (name + _INDEX)):
            if path.is_file():
                return path
    for pattern in (f"*.safetensors{_INDEX}", "*.safetensors"):
        found = [path.name for path in entries(folder) if path.match(pattern)]
        if len(found) > 1:
            raise FileError(folder, f"this folder has {found[0]} and {found[1]}, but no index")
        if found:
            return folder / found[0]
    return None


def is_weights(path: Path) -> bool:
    return bool(_WEIGHTS.fullmatch(path.name))


class Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.sizes: Mapping[str, int] = {}
        main = weights_in(path)
        if main is None:
            raise FileError(path, "it is a folder, and holds neither Zarr nor a model's weights")
        self.index = _read_index(main) if main.name.endswith(_INDEX) else {}
        listed: dict[str, str] = self.index.get("weight_map", {})
        files = sorted(set(listed.values())) if self.index else [main.name]
        self._shards = {file: _open_shard(path / file) for file in files}
        self._homes: dict[str, Archive] = {}
        for file, shard in self._shards.items():
            for name in shard.names:
                if name not in listed and name in self._homes:
                    raise FileError(path, f"{name} is in two shards, and the index lists neither")
                if listed.get(name, file) == file:
                    self._homes[name] = shard
        for name, file in listed.items():
            if name not in self._homes:
                raise FileError(main, f"it says that {name} is in {file}, which does not hold it")
        self.names = list(self._homes)
        self.metadata = merged(shard.metadata for shard in self._shards.values())
        self.weights = {main.name, *files}
        stem = main.name.removesuffix(_INDEX).rpartition(".")[0]
        self.stem = "model" if stem == "pytorch_model" else stem

    def member(self, name: str) -> Member:
        return self._homes[name].member(name)

    @property
    def left_out(self) -> list[str]:
        """The same weights in other formats and precisions. A copy of them would be out of date."""
        matches = [_WEIGHTS.fullmatch(path.name) for path in entries(self.path)]
        stale = [m[0] for m in matches if m and m["stem"] in (self.stem, *_OTHER_STEMS)]
        return [name for name in stale if name not in self.weights]

    def side_files(self, output: Path) -> list[Path]:
        """What is copied to `output`, relative to the folder."""
        in_place = output.exists() and output.samefile(self.path)
        skipped = {*self.weights, *self.left_out, *(() if in_place else _NOT_COPIED)}
        found = [path for path in entries(self.path) if path.name not in skipped]
        inside = Path(os.path.realpath(output))
        return [path.relative_to(self.path) for path in found if path.resolve() != inside]

    def shard_size(self) -> int:
        """The limit under which its largest shard would be written again."""
        if len(self._shards) < 2:
            return DEFAULT_SHARD
        return _header_bytes(self.metadata) + max(
            sum(_bytes_for(name, shard.member(name)) for name in shard.names)
            for shard in self._shards.values()
        )


def _read_index(path: Path) -> dict[str, Any]:
    try:
        index: dict[str, Any] = json.loads(path.read_bytes())
        files = {name: Path(file) for name, file in index["weight_map"].items()}
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise FileError(path, f"it is not an index with a weight_map ({error})") from None
    for file in files.values():
        if len(file.parts) != 1 or file.name in ("", ".."):
            raise FileError(path, f"it lists {file}, which is not a file of its own folder")
    return index | {"weight_map": {name: file.name for name, file in files.items()}}


def _open_shard(path: Path) -> Archive:
    first_bytes(path)  # which refuses a Git LFS pointer
    return safetensors.Reader(path) if path.suffix == ".safetensors" else pytorch.Reader(path)


@contextmanager
def writing(path: Path, contents: Contents, scratch: Scratch) -> Iterator[None]:
    source: Reader | None = contents.folder
    metadata = {"format": "pt", **contents.metadata}  # transformers 4 refuses a file without it
    limit = contents.shard_size or (source.shard_size() if source else DEFAULT_SHARD)
    shards = _shards(contents.results, limit - _header_bytes(metadata))
    stem, count = source.stem if source else "model", len(shards)
    numbers = [f"-{i:05}-of-{count:05}" for i in range(1, count + 1)] if count > 1 else [""]
    files = {f"{stem}{n}.safetensors": shard for n, shard in zip(numbers, shards, strict=True)}
    target = Path(os.path.abspath(path))
    with replacing_folder(target) as folder:
        if source:
            _copy_side_files(source, target, folder)
        for name, results in files.items():
            shard = Contents(results, metadata, advance=contents.advance)
            with safetensors.writing(folder / name, shard, scratch):
                pass
        if count > 1:
            text = json.dumps(_index(files, source.index if source else {}), indent=2)
            (folder / f"{stem}.safetensors{_INDEX}").write_text(text + "\n", "utf-8", newline="")
        if target.exists():
            inherit(target, folder)
        sync_tree(folder)
        yield
        scratch.verify()


def _nbytes(x: Member | Result) -> int:
    return x.stored.nbytes if x.stored else math.prod(x.shape) * x.dtype.itemsize


def _bytes_for(name: str, x: Member | Result) -> int:
    """What a tensor adds to a file, at most."""
    return _nbytes(x) + len(json.dumps([name, x.shape])) + _ENTRY_BYTES


def _header_bytes(metadata: Mapping[str, Any]) -> int:
    return len(json.dumps(metadata)) + _HEADER_BYTES


def _shards(results: Sequence[Result], room: int) -> list[list[Result]]:
    """In order. A tensor that is larger than the limit gets a shard of its own."""
    shards: list[list[Result]] = [[]]
    used = 0
    for result in results:
        size = _bytes_for(result.name, result)
        if shards[-1] and used + size > room:
            shards.append([])
            used = 0
        shards[-1].append(result)
        used += size
    return shards


def _index(files: Mapping[str, Sequence[Result]], old: Mapping[str, Any]) -> dict[str, Any]:
    results = [result for shard in files.values() for result in shard]
    metadata = dict(old["metadata"]) if isinstance(old.get("metadata"), dict) else {}
    metadata["total_size"] = sum(map(_nbytes, results))
    if "total_parameters" in metadata:
        metadata["total_parameters"] = sum(math.prod(result.shape) for result in results)
    homes = {result.name: name for name, shard in files.items() for result in shard}
    return {**old, "metadata": metadata, "weight_map": dict(sorted(homes.items()))}


def _copy_side_files(source: Reader, target: Path, folder: Path) -> None:
    names = source.side_files(target)
    if target.exists() and target.samefile(source.path):
        final = target.parent.resolve() / target.name
        carrier = Carrier(source.path, final, [final / name for name in source.weights])
        for name in names:
            carrier.carry(source.path / name, folder / name)
        return carrier.finish()

    def unwanted(parent: str, children: list[str]) -> list[str]:
        ours = (target.resolve(), folder.resolve())
        return [name for name in children if Path(parent, name).resolve() in ours]

    # Links are followed, so that the copy of a folder in a Hugging Face cache stands by itself.
    for name in names:
        if (source.path / name).is_dir():
            shutil.copytree(source.path / name, folder / name, ignore=unwanted)
        else:
            shutil.copy(source.path / name, folder / name)
