"""Writes docs/gallery.md and its images: `python docs/gallery/generate.py`."""

import shlex
from pathlib import Path
from typing import Any, NamedTuple

import restride as rs


class Entry(NamedTuple):
    title: str
    call: str
    shapes: dict[str, tuple[int, ...]]
    options: dict[str, Any]

    @property
    def name(self) -> str:
        return "-".join(self.title.lower().replace(",", "").split())

    @property
    def command(self) -> str:
        parts = ["restride draw", f'"{self.call}"']
        parts += [f"{name}={','.join(map(str, shape))}" for name, shape in self.shapes.items()]
        for key, value in self.options.items():
            key = "test-card" if key == "picture" else key
            parts.append(f"--{key}" if value is True else f"--{key} {shlex.quote(value)}")
        return " ".join([*parts, f"-o {self.name}.svg"])


def entry(title: str, call: str, options: dict[str, Any] | None = None, **shapes: Any) -> Entry:
    return Entry(title, call, shapes, options or {})


def paddle(call: str, variant: str = "", **shapes: Any) -> Entry:
    title = call.partition("(")[0] + (f", {variant}" if variant else "")
    return entry(title, f"paddle.{call}", **shapes)


def in_both(
    title: str, call: str, options: dict[str, Any] | None = None, **shapes: Any
) -> list[Entry]:
    """In English and in Chinese."""
    chinese = {**(options or {}), "lang": "zh"}
    return [
        entry(title, call, options, **shapes),
        entry(f"{title}, Chinese", call, chinese, **shapes),
    ]


SHIFTED = (
    "torch.roll(x, (-3, -3), (1, 2)).view(1, 8, 7, 8, 7, 96)"
    ".permute(0, 1, 3, 2, 4, 5).contiguous().view(-1, 7, 7, 96)"
)
UNSHUFFLED = "torch.pixel_unshuffle(x, 4)"

# Extents differ wherever they can, so that no axis can be taken for another.
SECTIONS = {
    "Paddle: shapes": [
        paddle("reshape(x, [6, 8])", x=(2, 4, 6)),
        paddle("view_as(x, other)", x=(2, 6), other=(3, 4)),
        paddle("flatten(x, start_axis=1, stop_axis=2)", x=(2, 3, 4)),
        paddle("unflatten(x, axis=1, shape=[3, 4])", x=(2, 12)),
        paddle("squeeze(x, axis=1)", x=(2, 1, 3)),
        paddle("unsqueeze(x, axis=1)", x=(2, 3)),
        paddle("atleast_2d(x, y)", x=(), y=(3,)),
    ],
    "Paddle: order": [
        paddle("transpose(x, perm=[2, 0, 1])", x=(2, 3, 4)),
        paddle("flip(x, axis=[0, 2])", x=(2, 3, 4)),
        paddle("roll(x, shifts=1, axis=1)", x=(3, 4)),
        paddle("rot90(x, k=1, axes=[0, 1])", x=(2, 3)),
    ],
    "Paddle: repeats": [
        paddle("expand(x, shape=[3, 4])", x=(3, 1)),
        paddle("expand_as(x, y)", x=(3,), y=(2, 3)),
        paddle("broadcast_to(x, shape=[2, 3, 4])", x=(1, 4)),
        paddle("broadcast_tensors([x, y])", x=(3, 1), y=(1, 4)),
        paddle("repeat_interleave(x, repeats=2, axis=1)", x=(2, 3)),
    ],
    "Paddle: joins": [
        paddle("concat([x, y], axis=1)", x=(2, 3), y=(2, 4)),
        paddle("stack([x, y], axis=0)", x=(3, 4), y=(3, 4)),
        paddle("hstack([x, y])", x=(3, 2), y=(3, 4)),
        paddle("vstack([x, y])", x=(2, 4), y=(1, 4)),
        paddle("dstack([x, y])", x=(3, 4), y=(3, 4)),
        paddle("column_stack([x, y])", x=(4,), y=(4, 2)),
        paddle("row_stack([x, y])", x=(4,), y=(2, 4)),
    ],
    "Paddle: cuts": [
        paddle("split(x, num_or_sections=[1, 2, 4], axis=1)", x=(3, 7)),
        paddle("tensor_split(x, num_or_indices=3, axis=1)", "sections", x=(3, 8)),
        paddle("tensor_split(x, num_or_indices=[2, 3], axis=1)", "indices", x=(3, 8)),
        paddle("hsplit(x, num_or_indices=2)", x=(2, 6)),
        paddle("vsplit(x, num_or_indices=[1, 3])", x=(6, 4)),
        paddle("dsplit(x, num_or_indices=2)", x=(2, 3, 4)),
        paddle("unstack(x, axis=1)", x=(2, 3, 4)),
    ],
    "Paddle: parts and windows": [
        paddle("slice(x, axes=[0, 1], starts=[1, 2], ends=[3, 5])", x=(4, 6)),
        paddle("crop(x, shape=[2, 3], offsets=[0, 1])", x=(3, 5)),
        paddle("as_strided(x, shape=[3, 4], stride=[1, 2])", x=(2, 5)),
        paddle("unfold(x, axis=0, size=4, step=2)", x=(9,)),
        paddle(
            "slice_scatter(x, v, axes=[1], starts=[1], ends=[6], strides=[2])", x=(2, 6), v=(2, 3)
        ),
        paddle("diagonal_scatter(x, y, offset=1)", x=(3, 4), y=(3,)),
    ],
    "Other frameworks": [
        entry(
            "ParallelConcat",
            "mindspore.ops.ParallelConcat()([a, b, c])",
            a=(1, 4),
            b=(1, 4),
            c=(1, 4),
        ),
        entry(
            "BatchToSpaceND, cropped",
            "tf.batch_to_space(x, block_shape=[2, 2], crops=[[0, 1], [1, 0]])",
            x=(4, 2, 3),
        ),
        entry(
            "BatchToSpaceND, the crop as a step",
            "tf.batch_to_space(x, block_shape=[2, 2], crops=[[0, 0], [0, 0]])[:, :-1, 1:]",
            x=(4, 2, 3),
        ),
        entry(
            "BatchToSpaceND, channels first",
            "mindspore.ops.batch_to_space_nd(x, [2, 2], [[0, 0], [1, 0]])",
            x=(4, 1, 2, 3),
        ),
        entry(
            "SpaceToBatchND",
            "tf.space_to_batch(x, block_shape=[2, 2], paddings=[[0, 1], [1, 0]])",
            x=(1, 3, 5),
        ),
        entry("pixel_shuffle", "torch.nn.functional.pixel_shuffle(x, 2)", x=(1, 4, 2, 3)),
        entry("pad", "np.pad(x, [(1, 0), (2, 1)])", x=(2, 3)),
        entry("pad, reflecting", "np.pad(x, [(1, 0), (2, 1)], mode='reflect')", x=(2, 4)),
    ],
    "Real models": [
        *in_both(
            "BatchToSpaceND in NHWC",
            "tf.batch_to_space(x, block_shape=[2, 2], crops=[[0, 1], [1, 0]])",
            x=(4, 2, 3, 2),
        ),
        *in_both("NC1HWC0", "to_format(x, 'NC1HWC0', c0=4)", x=(1, 6, 2, 3)),
        *in_both("Shifted windows", SHIFTED, {"axes": "N,H,W,C"}, x=(1, 56, 56, 96)),
        *in_both(
            "Patchify",
            "rearrange(x, 'b c (h p) (w q) -> b (h w) (p q c)', p=16, q=16)",
            x=(1, 3, 224, 224),
        ),
        *in_both(
            "A right pixel shuffle",
            f"torch.pixel_shuffle({UNSHUFFLED}, 4)",
            {"picture": True},
            x=(1, 3, 128, 128),
        ),
        *in_both(
            "A wrong pixel shuffle",
            f"depth_to_space({UNSHUFFLED}, 4, order='DCR', layout='channels_first')",
            {"picture": True},
            x=(1, 3, 128, 128),
        ),
    ],
    "Kinds of figure": [
        entry("A chain", "x.reshape(2, 2, 3, 2).transpose(0, 2, 1, 3).reshape(6, 4)", x=(4, 6)),
        entry(
            "A gradient",
            "np.pad(x, [(0, 0), (2, 1)], mode='reflect')",
            {"gradient": True},
            x=(2, 4),
        ),
        entry("A large shape", "torch.permute(x, (0, 2, 3, 1))", x=(32, 3, 224, 224)),
        entry("Exploded", "paddle.transpose(x, perm=[2, 0, 1])", {"exploded": True}, x=(2, 3, 4)),
        entry(
            "Chinese, dark",
            "paddle.split(x, [2, 1], axis=0)",
            {"lang": "zh", "theme": "dark"},
            x=(3, 2, 4),
        ),
    ],
}

INTRODUCTION = """\
# Gallery

`python docs/gallery/generate.py` writes this page and its images. [Drawing](drawing.md) says how
to read a figure and how to make your own.

Paddle's documentation illustrates 37 operators whose index map is static, and 35 of them are here.
The other two, `as_complex` and `as_real`, reinterpret the dtype, which restride does not do.
"""


def entries() -> list[Entry]:
    return [each for section in SECTIONS.values() for each in section]


def main() -> None:
    folder = Path(__file__).parent
    figures = {e.name: rs.draw(e.call, e.shapes, **e.options) for e in entries()}
    parts = [INTRODUCTION]
    for heading, section in SECTIONS.items():
        links = ", ".join(f"[{each.title}](#{each.name})" for each in section)
        parts.append(f"**{heading}.** {links}\n")
    for heading, section in SECTIONS.items():
        parts.append(f"## {heading}\n")
        for each in section:
            snippet = figures[each.name].snippet("md", f"gallery/{each.name}.svg")
            parts += [f"### {each.title}\n", snippet, f"```sh\n{each.command}\n```\n"]
    for stale in folder.glob("*.svg"):
        stale.unlink()
    for name, figure in figures.items():
        figure.save(folder / f"{name}.svg")
    folder.with_suffix(".md").write_text("\n".join(parts), "utf-8")


if __name__ == "__main__":
    main()
