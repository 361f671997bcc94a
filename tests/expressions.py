"""Random text that parses but mostly makes no sense, which changing bytes seldom reaches."""

import restride as rs
from restride._dialects import ROOTS, dialect_named

SHAPES = {"x": (4, 2, 2, 4), "y": (2, 3), "z": (0, 3)}
FUNCTIONS = sorted([api.path for name in ROOTS for api in dialect_named(name).apis.values()])
FUNCTIONS += rs.__all__
MEMBERS = sorted({path.rpartition(".")[2] for path in FUNCTIONS} | {"shape", "ndim", "dtype"})
BUILTINS = "len range slice list tuple reversed zip min max abs int float bool"
ATOMS = (
    f"x y z a b 0 1 -1 2 3 99999999999 2**63 1.5 1e999 1j None ... True '' 'u1' b'a' () [] [[]] "
    f"[x,y] [y,y] [0,1] [[0,1],[1,0]] {{}} x.shape y.dtype y[0,0] np torch tf paddle mindspore "
    f"np.s_ np.float32 torch.float32 np.array([1,0]) np.array(1) {BUILTINS}"
)
TARGETS = ["a", "a, b", "a,", "*a, b", "()", "(a, b), a", "a[0]", "x"]
SIGNS = ["+", "-", "*", "/", "//", "%", "**", "==", "<"]


def random_text(rng):
    starts = [rng.choice(["", "", f"{rng.choice(TARGETS)} = "]) for _ in range(rng.randint(1, 2))]
    return "; ".join(start + _expression(rng, rng.randint(0, 3)) for start in starts)


def _expression(rng, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(ATOMS.split())
    a, b, c = (f"({_expression(rng, depth - 1)})" for _ in range(3))
    args = ", ".join("*" * (rng.random() < 0.2) + part for part in (a, b, c)[: rng.randint(0, 3)])
    array = rng.choice([*SHAPES])
    return rng.choice(
        [
            f"{a} {rng.choice(SIGNS)} {b}",
            f"{rng.choice(['-', 'not '])}{a}",
            f"{a}[{b}]",
            f"{a}[{b}:{c}]",
            f"{array}[{a}, {b}]",
            f"{a}.{rng.choice(MEMBERS)}",
            f"{a}({args})",
            f"{rng.choice(FUNCTIONS)}({array}, {args})",
            f"{rng.choice(BUILTINS.split())}({args})",
            f"{array}.{rng.choice(MEMBERS)}({args})",
            f"[{args}]",
            f"{{{a}: {b}}}",
            f"[{a} for {rng.choice(TARGETS)} in {b}]",
            f"{a} if {b} else {c}",
        ]
    )
