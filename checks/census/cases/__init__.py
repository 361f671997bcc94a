"""The census: unmodified functions, imported from the installed packages."""

import collections
import re

from checks.census.cases import (
    from_einops,
    from_numpy,
    from_scipy,
    from_skimage,
    from_timm,
    from_torch,
    from_torchvision,
    from_transformers,
)

CASES = [
    *from_transformers.CASES,
    *from_timm.CASES,
    *from_torchvision.CASES,
    *from_torch.CASES,
    *from_skimage.CASES,
    *from_scipy.CASES,
    *from_numpy.CASES,
    *from_einops.CASES,
]


def matching(pattern):
    counts = collections.Counter(case.name for case in CASES)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise SystemExit(f"a function may count only once: {repeated}")
    if not (cases := [case for case in CASES if re.search(pattern, case.name)]):
        raise SystemExit(f"no case matches {pattern!r}")
    return cases
