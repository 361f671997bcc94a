"""Random calls, made by changing known ones a little at a time."""

import ast
import copy
import re
from pathlib import Path

DTYPES = ("float32", "float64", "float16", "int32", "int64", "uint8")
_ENTRIES = (
    ":", "1:", "::2", "::-1", "0", "-1", "None", "...", "True",
    "[0]", "[1, 0]", "(1, 0)", "[[0], [1]]", "[[0, 1], [1, 0]]", "[True, False]",
)  # fmt: skip
_ANY_AXIS = 60  # a multiple of every rank up to 6, so the remainder is uniform


def further_calls(framework):
    """Calls of the methods and functions that the records lack, as lines of `call | x=2,3 y=4`."""
    path = Path(__file__).with_name("seeds") / f"{framework}.txt"
    for line in path.read_text().splitlines() if path.exists() else ():
        call, _, shapes = line.partition(" | ")
        inputs = {
            name: {"shape": list(map(int, re.findall(r"\d+", lengths))), "dtype": "float32"}
            for name, lengths in (given.split("=") for given in shapes.split())
        }
        yield case_of(call, inputs)


def case_of(call, inputs):
    return {"api": re.match(r"[\w.]*\[?", call)[0], "call": call, "inputs": inputs}


def mutated(case, rng):
    """A case is a `call` and its `inputs`."""
    tree, inputs = ast.parse(case["call"], mode="eval"), copy.deepcopy(case["inputs"])
    weights = _CHANGES | {_key_entry: 50} if isinstance(tree.body, ast.Subscript) else _CHANGES
    for _ in range(rng.choice((1, 1, 2, 2, 3, 5))):
        (change,) = rng.choices(list(weights), list(weights.values()))
        change(tree, list(inputs.values()), rng)
    return {"api": case["api"], "call": ast.unparse(tree), "inputs": inputs}


def _is_number(node):
    node = node.operand if isinstance(node, ast.UnaryOp) else node
    return isinstance(node, ast.Constant) and type(node.value) is int


def _number(tree, inputs, rng):
    places = []
    for node in ast.walk(tree):
        if isinstance(node, ast.UnaryOp):
            continue
        for field, value in ast.iter_fields(node):
            if isinstance(value, list):
                places += [(value, i) for i, item in enumerate(value) if _is_number(item)]
            elif _is_number(value):
                places.append((vars(node), field))
    if places:
        holder, key = rng.choice(places)
        old = ast.literal_eval(holder[key])
        new = rng.choice((old + 1, old - 1, -old, rng.randint(0, 3), rng.randint(-7, 9)))
        holder[key] = ast.parse(str(new), mode="eval").body


def _sequences(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.List | ast.Tuple)]


def _resize(items, rng, grow):
    if items and grow:
        items.insert(rng.randint(0, len(items)), copy.deepcopy(rng.choice(items)))
    elif items:
        del items[rng.randrange(len(items))]


def _one_list(tree, inputs, rng):
    if lists := _sequences(tree):
        items = rng.choice(lists).elts
        if rng.random() < 0.4:
            rng.shuffle(items)
        else:
            _resize(items, rng, rng.random() < 0.5)


def _key_entry(tree, inputs, rng):
    """Frameworks differ in how one kind of entry affects its neighbours in `x[key]`."""
    key = tree.body.slice
    entries = key.elts if isinstance(key, ast.Tuple) else [key]
    new = ast.parse(f"x[{rng.choice(_ENTRIES)}]", mode="eval").body.slice
    at = rng.randint(0, len(entries))
    entries[at : at + rng.choice((0, 1, 1, 2))] = [new]
    tree.body.slice = ast.Tuple(entries) if len(entries) > 1 else new


def _brackets(tree, inputs, rng):
    for call in ast.walk(tree):
        for i, arg in enumerate(call.args if isinstance(call, ast.Call) else ()):
            if isinstance(arg, ast.List | ast.Tuple) and rng.random() < 0.5:
                call.args[i] = (ast.Tuple if isinstance(arg, ast.List) else ast.List)(arg.elts)


def _length(tree, inputs, rng):
    """Usually of the same axis of every input, so that they still join."""
    axis = rng.randrange(_ANY_AXIS)
    length = rng.choice((0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 6, 8, 9, 12))
    for spec in inputs if rng.random() < 0.8 else inputs[-1:]:
        if spec["shape"]:
            spec["shape"][axis % len(spec["shape"])] = length


def _rank(tree, inputs, rng):
    """Half the time the call's lists follow, since many hold an item for each axis."""
    grow, axis, length = rng.random() < 0.5, rng.randrange(_ANY_AXIS), rng.randint(1, 3)
    for shape in (spec["shape"] for spec in inputs):
        if grow and len(shape) < 6:
            shape.insert(axis % (len(shape) + 1), length)
        elif shape:
            del shape[axis % len(shape)]
    if rng.random() < 0.5:
        lists = _sequences(tree)
        rows = {id(item) for node in lists for item in node.elts}
        for node in lists:
            if id(node) not in rows:
                _resize(node.elts, rng, grow)


def _dtype(tree, inputs, rng):
    dtype = rng.choice(DTYPES)
    for spec in inputs if rng.random() < 0.7 else inputs[-1:]:
        spec["dtype"] = dtype


_CHANGES = {_number: 40, _length: 30, _rank: 12, _one_list: 10, _brackets: 3, _dtype: 2}
