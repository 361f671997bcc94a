"""einops' `rearrange` and `repeat`, as a reshape, a permutation, a broadcast and a reshape."""

import math
import re
from collections.abc import Mapping
from itertools import count
from typing import Any

from restride._port.translate.decompose.parts import permuted, reshaped
from restride._port.translate.symbols import UnwritableError
from restride._port.translate.writer import Proposals, Rules, Term
from restride._support.user_text import plain_pattern

RULES = rule = Rules()


@rule()
def rearrange(x: Term, pattern: str, sizes: Mapping[str, Any]) -> Proposals:
    if x.is_sequence:
        x = x.do("stack", axis=0)
    lengths, numbers = dict(sizes), count()

    def named(word: str) -> str:
        """An axis that the pattern gives as a number gets a name."""
        if word.isdecimal():
            lengths[name := f"#{next(numbers)}"] = int(word)
            return name
        return word

    def groups(side: str) -> list[list[str]]:
        found = [part.strip("()").split() for part in re.findall(r"\([^)]*\)|[^\s()]+", side)]
        return [[named(word) for word in group if word != "1"] for group in found]

    left, right = plain_pattern(pattern).split("->")
    if "..." in left:
        dots = " ".join(f".{i}" for i in range(x.rank - len(groups(left)) + 1))
        left, right = left.replace("...", f" {dots} "), right.replace("...", f" {dots} ")
    before, after = groups(left), groups(right)
    for axis, group in enumerate(before):
        for name in [name for name in group if name not in lengths]:
            if not all(other in lengths for other in group if other != name):
                raise UnwritableError(f"the length of {name} is not given")
            lengths[name] = x.length(axis) // math.prod(lengths[n] for n in group if n != name)
    old, new = ([name for group in side for name in group] for side in (before, after))
    if any(len(group) != 1 for group in before):
        x = reshaped(x, [lengths[name] for name in old])
    x = permuted(x, [old.index(name) for name in new if name in old])
    if len(new) > len(old):
        x = reshaped(x, [lengths[name] if name in old else 1 for name in new])
        x = x.do("broadcast_to", shape=tuple([lengths[name] for name in new]))
    if any(len(group) != 1 for group in after):
        x = reshaped(x, [math.prod(lengths[name] for name in group) for group in after])
    yield x
