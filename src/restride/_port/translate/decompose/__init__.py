"""Steps in terms of other steps, for a target that has no operator for them."""

from restride._port.translate.decompose import blocks, copies, cuts, views
from restride._port.translate.writer import Rules

FALLBACKS = Rules(
    views.RULES.by_step | cuts.RULES.by_step | copies.RULES.by_step | blocks.RULES.by_step
)
