"""Colours: a hue for each input or piece, and a lightness for the order within it."""

import functools
import math
from typing import NamedTuple

# Angles in Oklch. The first two, blue and orange, stay apart under each colour blindness.
HUES = (250, 62, 165, 335, 100, 205, 22, 295)
_LIGHTEST, _DARKEST = 0.93, 0.66
_SHADES = 24
_ON_LIGHT, _ON_DARK = "#11151a", "#ffffff"


class Theme(NamedTuple):
    paper: str
    ink: str
    muted: str  # secondary text, and arrows
    rule: str  # outlines and hatching
    wash: str  # the inside of padding and of dropped cells


THEMES = {
    "light": Theme("#ffffff", "#1f2328", "#59636e", "#b4bcc5", "#f6f8fa"),
    "dark": Theme("#14181e", "#e6edf3", "#a3adb8", "#4d5763", "#1d232b"),
}


def fill(hue: int, shade: float, darken: float = 0.0) -> str:
    return _fill(hue % len(HUES), round(shade * _SHADES), darken)


@functools.lru_cache(maxsize=1024)
def _fill(hue: int, shade: int, darken: float) -> str:
    part = shade / _SHADES
    lightness = _LIGHTEST + (_DARKEST - _LIGHTEST) * part - darken
    chroma, angle = 0.05 + 0.085 * part, math.radians(HUES[hue])
    while True:  # less colourful until sRGB can show it
        linear = _linear_rgb(lightness, chroma * math.cos(angle), chroma * math.sin(angle))
        if all(0 <= channel <= 1 for channel in linear):
            return "#" + "".join(f"{round(255 * _encode(channel)):02x}" for channel in linear)
        chroma *= 0.95


def text_on(background: str) -> str:
    """Whichever of dark and white text has more contrast."""
    ground = _luminance(background) + 0.05
    return _ON_LIGHT if ground / (_luminance(_ON_LIGHT) + 0.05) >= 1.05 / ground else _ON_DARK


def channels(colour: str) -> bytes:
    return bytes.fromhex(colour[1:])


def _luminance(colour: str) -> float:
    red, green, blue = (_decode(channel / 255) for channel in channels(colour))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def _encode(linear: float) -> float:
    return 12.92 * linear if linear <= 0.0031308 else 1.055 * math.pow(linear, 1 / 2.4) - 0.055


def _decode(value: float) -> float:
    return value / 12.92 if value <= 0.04045 else math.pow((value + 0.055) / 1.055, 2.4)


def _linear_rgb(lightness: float, a: float, b: float) -> tuple[float, float, float]:
    """From Oklab."""
    long = (lightness + 0.3963377774 * a + 0.2158037573 * b) ** 3
    medium = (lightness - 0.1055613458 * a - 0.0638541728 * b) ** 3
    short = (lightness - 0.0894841775 * a - 1.2914855480 * b) ** 3
    return (
        4.0767416621 * long - 3.3077115913 * medium + 0.2309699292 * short,
        -1.2684380046 * long + 2.6097574011 * medium - 0.3413193965 * short,
        -0.0041960863 * long - 0.7034186147 * medium + 1.7076147010 * short,
    )
