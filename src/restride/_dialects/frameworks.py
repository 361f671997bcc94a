"""The names of the dialects."""

from restride._errors import ArgumentError
from restride._support.user_text import suggestion

# Each dialect, and the names that people import its framework under. Its paths use the first.
ROOTS = {
    "numpy": ("np", "numpy"),
    "torch": ("torch",),
    "paddle": ("paddle",),
    "mindspore": ("mindspore", "ms"),
    "tensorflow": ("tf", "tensorflow"),
    "cann": ("cann",),
    "onnx": ("onnx",),
}
FRAMEWORKS = ("torch", "numpy", "paddle", "mindspore", "tensorflow")  # whose code can be traced


def full_name(name: str) -> str:
    """A dialect's name, given that name or one of its roots."""
    for dialect, roots in ROOTS.items():
        if name == dialect or name in roots:
            return dialect
    hint = suggestion(str(name), ROOTS) or f"; there are {', '.join(ROOTS)}"
    raise ArgumentError(f"there is no dialect {name!r}{hint}")
