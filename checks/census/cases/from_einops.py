"""Cases from einops, on arrays and on tensors."""

import einops
from einops.layers.torch import Rearrange, Reduce

from checks.census.case import layout, mixed

CASES = [
    layout(einops.rearrange, lambda d: (d.photo(), "(h p) (w q) c -> (h w) (c p q)"), p=8, q=8),
    layout(einops.repeat, lambda d: (d.heads(), "b h n d -> b (h g) n d"), g=2),
    mixed(einops.reduce, lambda d: (d.nchw(), "b c (h 2) (w 2) -> b c h w", "max")),
    layout(einops.pack, lambda d: ([(x := d.tokens()), d.tensor(len(x), x.shape[2])], "b * d")),
    layout(einops.unpack, lambda d: (d.tokens(), [[], [-1]], "b * d")),
    layout(Rearrange("b c (h p) (w q) -> b (h w) (p q c)", p=8, q=8), lambda d: (d.pixels(),)),
    mixed(Reduce("b (n 2) d -> b n d", "mean"), lambda d: (d.tokens(),)),
]
