"""Runs the integer subset of PTX that the kernels compile to, on host memory.

The threads of a block advance together, one NumPy lane each. As on a GPU, a misaligned access is a
fault. An instruction that it does not know is an error, never skipped.
"""

import ctypes
import functools
import operator
import re

import numpy as np

_UNSET = 0xDEAD_DEAD_DEAD_DEAD
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": np.minimum,
    "max": np.maximum,
    "rem": np.fmod,
    "div": lambda a, b: (a - np.fmod(a, b)) // b,
}


@functools.cache
def _parse(ptx):
    code, labels = [], {}
    body = ptx[ptx.index(".reg") : ptx.rindex("ret;") + len("ret;")]
    for line in re.sub(r"//.*", "", body).splitlines():
        line = line.strip()
        if line.endswith(":"):
            labels[line[:-1]] = len(code)
        elif line and line[0] not in ".{}":
            guard, op, rest = re.fullmatch(r"(?:@(\S+)\s+)?([\w.:]+)\s*(.*);", line).groups()
            operands = re.findall(r"\{[^}]*\}|\[[^\]]*\]|[^,\s]+", rest)
            code.append((guard, op.split("."), operands))
    return code, labels


def run(ptx, programs, threads, parameters, allowed=None):
    """If given, `allowed` lists the (start, end) of all the memory that may be touched."""
    code, labels = _parse(ptx)
    for program in range(programs):
        block, at = _Block(program, threads, parameters, allowed), 0
        while at < len(code):
            guard, op, operands = code[at]
            active, at = block.active(guard), at + 1
            if op[0] in ("bra", "ret"):
                assert active.all() or not active.any(), "the threads diverged"
                if active.all():
                    at = labels[operands[0]] if operands else len(code)
            elif op[0] != "bar" and active.any():
                block.step(op, operands, active)


def _bits(kind):
    return 1 if kind == "pred" else int(kind[1:])


def _names(operand):
    return re.findall(r"[^{},\s]+", operand)


class _Block:
    def __init__(self, program, threads, parameters, allowed):
        self.parameters, self.allowed = np.array(parameters, np.int64).view(np.uint8), allowed
        self.lanes = np.arange(threads)
        self.shared = np.full(1 << 16, 0xCD, np.uint8)
        self.registers = {
            "%tid.x": self.lanes.astype(np.uint64),
            "%ctaid.x": np.full(threads, program, np.uint64),
            "global_smem": np.zeros(threads, np.uint64),
        }

    def active(self, guard):
        if guard is None:
            return self.lanes >= 0
        return (self.read(guard.lstrip("!"), "pred") == 1) != guard.startswith("!")

    def read(self, operand, kind):
        """As 64 bits: signed if the type is, and extended accordingly."""
        if operand[0] == "{":
            parts = _names(operand)
            bits = _bits(kind) // len(parts)
            return sum(self.read(part, f"b{bits}") << i * bits for i, part in enumerate(parts))
        value = self.registers.get(operand)
        if value is None:
            # The compiler may name a register that it never set, for bits that it discards.
            number = _UNSET if operand.startswith("%r") else int(operand.rstrip("U"), 0)
            value = np.full(len(self.lanes), number % 2**64, np.uint64)
        spare = 64 - _bits(kind)
        return (value.view(np.int64) if kind[0] == "s" else value) << spare >> spare

    def write(self, operand, value, active):
        old = self.registers.get(operand, np.uint64(_UNSET))
        self.registers[operand] = np.where(active, value.astype(np.uint64), old)

    def step(self, op, operands, active):
        if op[0] in ("ld", "st"):
            return self._move(op, operands, active)
        if op[0] in ("ldmatrix", "stmatrix"):
            return self._matrix(op, operands, active)
        value, targets = self._compute(op, operands[1:]), _names(operands[0])
        for i, target in enumerate(targets):
            self.write(target, value >> i * _bits(op[-1]) // len(targets), active)

    def _compute(self, op, operands):
        name, kind = op[0], op[-1]
        assert "hi" not in op and "sat" not in op, op
        a, *others = [self.read(operand, kind) for operand in operands]
        if name in ("mov", "cvt"):
            return a
        if name in ("neg", "not"):
            return ~a + (name == "neg")
        b = others[0]
        if name in _BINARY:
            return _BINARY[name](a, b)
        if name == "mad":
            wide = f"{kind[0]}{2 * _bits(kind)}" if "wide" in op else kind
            return a * b + self.read(operands[2], wide)
        if name in ("shl", "shr"):
            by = self.read(operands[1], "u32").astype(a.dtype)
            return a << by if name == "shl" else a >> by
        if name == "setp":
            return _COMPARISONS[op[1]](a, b).astype(np.uint64)
        if name == "selp":
            return np.where(self.read(operands[2], "pred"), a, b)
        if name == "bfe":
            return a >> b << (64 - others[1]) >> (64 - others[1])
        if op == ["prmt", "b32"]:
            picks = [others[1] >> 4 * i & 15 for i in range(4)]
            found = [(a | b << 32) >> 8 * (pick & 7) & 255 for pick in picks]
            found = [np.where(p & 8, (x >> 7) * 255, x) for p, x in zip(picks, found, strict=True)]
            return sum(x << 8 * i for i, x in enumerate(found))
        raise NotImplementedError(".".join(op))

    def _address(self, operand):
        base, _, offset = operand.strip("[] ").replace(" ", "").partition("+")
        if "_param_" in base:
            return np.full(len(self.lanes), 8 * int(base.rpartition("_")[2]) + int(offset or 0))
        kind = "s64" if base.startswith("%rd") else "s32"
        return self.read(base, kind) + int(offset or 0)

    def _memory(self, space, at, nbytes):
        """Bytes, and each thread's indices into them."""
        assert not (at % nbytes).any(), "misaligned address"
        if space == "global":
            if self.allowed is not None:
                inside = [(start <= at) & (at + nbytes <= end) for start, end in self.allowed]
                assert np.any(inside, axis=0).all(), "illegal address"
            low = int(at.min())
            memory = (ctypes.c_uint8 * (int(at.max()) + nbytes - low)).from_address(low)
            return np.frombuffer(memory, np.uint8), at[:, None] - low + np.arange(nbytes)
        return self.shared if space == "shared" else self.parameters, at[:, None] + np.arange(
            nbytes
        )

    def _move(self, op, operands, active):
        names, where = operands if op[0] == "ld" else operands[::-1]
        names, size = _names(names), _bits(op[-1]) // 8
        space = op[1].partition(":")[0]
        memory, index = self._memory(space, self._address(where)[active], size * len(names))
        if op[0] == "st":
            words = np.stack([self.read(name, op[-1])[active] for name in names], 1)
            memory[index] = words.astype(f"u{size}").view(np.uint8)
            return
        words = np.zeros((len(active), len(names)), f"{'i' if op[-1][0] == 's' else 'u'}{size}")
        words[active] = memory[index].view(words.dtype)
        for name, word in zip(names, words.T, strict=True):
            self.write(name, word, active)

    def _matrix(self, op, operands, active):
        """Row r of matrix m is at the address of lane 8m + r. Each lane has two items."""
        assert active.all() and "m8n8" in op
        names, where = operands if op[0] == "ldmatrix" else operands[::-1]
        rows, lane = self._address(where), self.lanes % 32
        items = self.shared.view(np.uint16)
        for m, name in enumerate(_names(names)):
            places = []
            for item in (0, 1):
                row, column = lane // 4, lane % 4 * 2 + item
                row, column = (column, row) if "trans" in op else (row, column)
                places.append(rows[self.lanes - lane + 8 * m + row] // 2 + column)
            if op[0] == "ldmatrix":
                low, high = (items[place].astype(np.uint64) for place in places)
                self.write(name, low | high << 16, active)
            else:
                word = self.read(name, "b32")
                items[places[0]], items[places[1]] = word & 0xFFFF, word >> 16
