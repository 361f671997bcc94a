"""A figure's labels, caption and alt text, made from `words.toml`."""

from collections.abc import Sequence

from restride._figures.story import Panel, Story, printable
from restride._plan.box import Shape
from restride._support.language import SPACE, Phrase, listed, words_of


class Words:
    def __init__(self, lang: str) -> None:
        self.lang = lang
        self._phrases: dict[str, Phrase] = words_of(__package__)

    def __call__(self, key: str, *values: object) -> str:
        return self._phrases[key](self.lang, *values)

    def mark(self, kind: str, story: Story) -> str:
        if kind == "padding" and story.constants:
            return self("constant")
        reverse = f"{kind}.grad"
        return self(reverse if story.gradient and reverse in self._phrases else kind)

    def axis(self, panel: Panel, axis: int) -> str:
        name = panel.names[axis] if panel.names else None
        return name or self("axis", panel.numbers[axis] if panel.numbers else axis)

    def shape(self, panel: Panel) -> str:
        """With the axes' names, if all have one."""
        names = (
            f" = ({', '.join(map(str, panel.names))})" if panel.names and all(panel.names) else ""
        )
        return self("shape", panel.shape) + names

    def formulas(self, story: Story) -> list[str]:
        return [line(self.lang) for line in story.formula]

    def caption(self, story: Story, call: str | None = None) -> str:
        key = "caption.both" if story.rivals else "caption.grad" if story.gradient else "caption"
        tensors = self._listed(story.inputs), self._listed(story.results)
        return self(key, call or story.call, *map(printable, tensors))

    def alt(self, story: Story) -> str:
        kind = ".grad" if story.gradient else "" if story.mode == "cells" else f".{story.mode}"
        parts = [self.caption(story), self(f"numbered{kind}")]
        parts += [self("in_order")] * story.in_order
        parts += [self(f"alt.{kind}") for kind in story.marks()]
        parts += [self("alt.trail", story.trail)] if story.trail else []
        parts += [self("alt.formula", "; ".join(self.formulas(story)))] if story.formula else []
        return printable(SPACE(self.lang).join(parts))

    def _listed(self, tensors: Sequence[tuple[str, Shape]]) -> str:
        if len(tensors) > 4:
            gap = " " if self.lang == "zh" else ""  # between Chinese and a Latin name
            return gap + self("tensors", len(tensors), tensors[0][0], tensors[-1][0])
        each = [self("tensor", *tensor) for tensor in tensors] or [self("nothing")]
        return listed(each, self.lang, self._phrases["and"])
