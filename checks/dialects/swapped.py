"""torch's recorded calls with the prefix swapped, as a porter first tries them."""

import re
from itertools import filterfalse

from checks.dialects.mutate import case_of, further_calls
from tests.dialects.conformance import is_faulty, records

# What stands for `torch.`, and for `torch.tensor`.
PREFIXES = {
    "paddle": ("paddle.", "paddle.to_tensor"),
    "mindspore": ("mindspore.mint.", "mindspore.Tensor"),
}


def swap(framework, code):
    prefix, tensor = PREFIXES[framework]
    code = re.sub(r"\btorch\.tensor\b", tensor, code)
    code = re.sub(r"\btorch\.(?=(u?int|b?float)\d+\b)", f"{framework}.", code)
    return re.sub(r"\btorch\.", prefix, code)


def swapped_calls(framework):
    if framework in PREFIXES:
        sound = [record for record in records("torch") if "outputs" in record]
        for case in [*filterfalse(is_faulty, sound), *further_calls("torch")]:
            yield case_of(swap(framework, case["call"]), case["inputs"])
