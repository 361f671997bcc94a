"""What the cells say, against results that the figures had no part in."""

import doctest
import random
import re
import tracemalloc
from functools import partial

import numpy as np
import pytest
import torch
from chains import random_chain, random_shape
from dialects.conformance import FRAMEWORKS, is_faulty, records
from figures.reading import assert_shows, cells, marked, named, numbered, texts

import restride as rs
from restride._dispatch.operators import OPERATORS
from restride._figures import draw_answers
from restride._frontend.shapes import trace
from tests.tensors.examples import arrays_of, with_arrays


def example_calls(name):
    """The arguments of each call in an operator's docstring."""
    calls = []

    class Recorder:
        def __getattr__(self, attribute):
            def record(first, *args, **kwargs):
                calls.extend([(first, args, kwargs)] if attribute == name else [])
                return getattr(rs, attribute)(first, *args, **kwargs)

            return record

    scope = {"np": np, "rs": Recorder()}
    for example in doctest.DocTestParser().get_examples(OPERATORS[name].define.__doc__):
        exec(example.source, scope)
    assert calls
    return calls


@pytest.mark.parametrize("name", OPERATORS)
def test_every_operators_example(name):
    for first, args, kwargs in example_calls(name):
        shapes = {f"x{i}": x.shape for i, x in enumerate(arrays_of(first, args))}
        call = with_arrays(name, first, args, kwargs)
        inputs = numbered(shapes)
        assert_shows(rs.draw(call, shapes), inputs | named(call(*inputs.values())))


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_answers_recorded_from_real_frameworks(framework):
    usable = [r for r in records(framework) if "outputs" in r and not is_faulty(r)]
    drawn = 0
    for record in usable[::3]:
        shapes = {name: spec["shape"] for name, spec in record["inputs"].items()}
        plain = all(
            re.fullmatch(r"(int|float)(32|64)", s["dtype"]) for s in record["inputs"].values()
        )
        if not plain or "output_dtype" in record:
            continue  # values wrap or round, and labels are positions
        try:
            trace(record["call"], shapes, dialect=framework)
        except rs.Error:
            continue  # it needs an input's values
        arrays = [np.reshape(out["values"], out["shape"]) for out in record["outputs"]]
        figure = rs.draw(record["call"], shapes, dialect=framework, max_cells=20_000)
        assert_shows(figure, named(arrays if record["sequence"] else arrays[0]))
        drawn += 1
    assert drawn > len(usable) / 6


def check_formula(figure, x, out):
    """Runs the stated formula wherever its conditions hold."""
    if not (match := re.search(r"The rule is out\[([^]]*)\] = (x.*)\.$", figure.alt)):
        return 0
    if not re.fullmatch(r"([a-z]\d*(, )?)*|\(\)", match[1]):  # it says where each element goes
        for index in list(np.ndindex(x.shape))[:: 1 + x.size // 500]:
            scope = {
                "x": x,
                "out": out,
                **dict(zip(match[2][2:-1].split(", "), index, strict=False)),
            }
            assert eval(f"out[{match[1]}] == {match[2]}", scope), figure.alt
        return 1
    counter = "pos" if "n" in match[1].split(", ") else "n"
    rule, _, position = match[2].partition(f"; {counter} = ")
    rule, inside, _ = rule.partition(" if 0 <= index < x.shape")
    rule, _, conditions = rule.partition(" for ")
    conditions = conditions.replace("≤", "<=").replace(" = ", " == ").replace(", ", " and ")
    if "indices" in rule:
        return 0
    held = 0
    some = np.argwhere(np.ones(out.shape, bool))[:: 1 + out.size // 500].tolist()
    for index in {*map(tuple, some), *marked(cells(figure.svg)["out"], "followed")}:
        scope = dict(zip(match[1].split(", "), index, strict=False))
        scope[counter] = eval(position or "0", scope)
        if eval(conditions or "True", scope):
            source = np.atleast_1d(eval(rule[rule.index("[") + 1 : -1], scope)).astype(int)
            array = x.ravel() if ".flat" in rule else x
            within = all(0 <= k < n for k, n in zip(source, array.shape, strict=True))
            assert within or inside, figure.alt
            assert out[index] == (array[tuple(source)] if within else 0), figure.alt
            held += 1
    assert held, figure.alt
    return 1


def check_chain(rng, size):
    shape = random_shape(rng, size)
    chain = random_chain(rng, shape, rng.randint(1, 4), 4 * size)
    x = numbered({"x": shape})["x"]
    out, whole = chain.numpy(x), size <= 100
    figure = rs.draw(
        rng.choice([chain.ours, chain.numpy]),
        {"x": shape},
        max_cells=20_000 if whole else 600,
        mode="cells",
    )
    drawn = assert_shows(figure, {"x": x, "out": out}, whole)
    uses = np.bincount(out.ravel(), minlength=x.size + 1)
    for index, cell in drawn.get("x", {}).items():
        count = uses[x[index]]
        assert ("dropped" in cell.marks, "repeated" in cell.marks) == (count == 0, count > 1), chain
    for index, cell in drawn.get("out", {}).items():
        assert ("padding" in cell.marks) == (out[index] == 0), chain

    weights = np.arange(1, out.size + 1).reshape(out.shape)
    sums = np.bincount(out.ravel(), weights.ravel(), x.size + 1)[1:].reshape(shape)
    backward = rs.draw(chain.ours, {"x": shape}, gradient=True, max_cells=600)
    assert_shows(backward, {"x": sums, "out": weights}, whole=False)
    return check_formula(figure, x, out)


@pytest.mark.parametrize(("size", "count"), [(40, 80), (5000, 12)])
def test_random_chains(size, count):
    rng = random.Random(size)
    assert sum(check_chain(rng, size) for _ in range(count)) > count / 4


def test_reshape_counts_along_the_last_axis():
    figure = rs.draw("paddle.reshape(x, [6, 8])", {"x": (2, 4, 6)})
    x = np.arange(1, 49).reshape(2, 4, 6)
    drawn = assert_shows(figure, {"x": x, "out": x.reshape(6, 8)})
    assert sorted(drawn["x"], key=lambda i: (i[0], drawn["x"][i].box[1::-1])) == list(
        np.ndindex(2, 4, 6)
    )
    wanted = {"paddle.reshape(x, [6, 8])", "shape (2, 4, 6)", "shape (6, 8)", "axis 0", "axis 2"}
    assert wanted <= set(texts(figure.svg))
    assert "row-major order" in figure.alt


def test_a_chain_has_a_panel_for_each_written_call():
    def shuffle(x):
        unused = np.flip(x)  # noqa: F841
        return np.hstack(np.split(x.T, 3)[::-1])[:, 1:]

    figure, x = rs.draw(shuffle, {"x": (2, 3)}), np.arange(1, 7).reshape(2, 3)
    pieces = {f"t2_{i}": piece for i, piece in enumerate(np.split(x.T, 3))}
    expected = {
        "x": x,
        "t1": x.T,
        **pieces,
        "t3": np.array([[3, 6, 2, 5, 1, 4]]),
        "out": shuffle(x),
    }
    assert set(assert_shows(figure, expected)) == set(expected)
    calls = ["x.T", "np.split(t1, 3, axis=0)", "np.hstack([t2_2, t2_1, t2_0])", "t3[:, 1:]"]
    assert {*calls, "the result of all 4 steps"} <= set(texts(figure.svg))
    assert set(cells(rs.draw(shuffle, {"x": (2, 3)}, steps=False).svg)) == {"x", "out"}


def test_a_list_of_axes_that_is_used_again_is_drawn_as_it_was():
    def function(x):
        axes = [1]
        flipped = rs.flip(x, axes)
        axes[0] = 0
        return rs.roll(flipped, 1, axes)

    figure = rs.draw(function, {"x": (2, 3)}, follow=(0, 0))
    assert {"flip(x, [1])", "x[1, 2] → t1[1, 0] → out[0, 0]"} <= set(texts(figure.svg))


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_dialects_argument_that_changes_later_is_captioned_as_it_was(kind):
    def function(x):
        shifts = kind([1])
        rolled = np.roll(x, shifts, axis=(axes := kind([1])))
        shifts[0] = axes[0] = 0
        return rolled

    assert rs.draw(function, {"x": (2, 3)}).caption.startswith("np.roll(x, [1], axis=[1]) turns")


def test_a_large_constant_is_not_copied_for_a_caption():
    tracemalloc.start()
    try:
        trace("np.concatenate([x, np.zeros(10**8, 'f4')])", {"x": (3,)})
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


def test_the_framework_is_not_guessed():
    def repeated(x):
        return x.repeat(2)

    shapes = {"x": (3,)}
    with pytest.raises(rs.Error, match=r"numpy and another in torch.*--dialect"):
        rs.draw(repeated, shapes)
    assert_shows(rs.draw(repeated, shapes, dialect="numpy"), {"out": repeated(np.arange(1, 4))})
    for certain in (lambda x: x.reshape(1, 3), lambda x: x.unsqueeze(0)):
        assert_shows(rs.draw(certain, shapes), {"out": np.array([[1, 2, 3]])})


def test_torch_functions_and_storage_views():
    def function(x):
        return torch.as_strided(x.t(), (2, 2), (1, 3)).flip(0)

    x = torch.arange(1, 13).reshape(3, 4)
    assert_shows(rs.draw(function, {"x": (3, 4)}), {"out": function(x).numpy()})


def test_a_captured_array_shows_its_own_values():
    token = np.arange(-6, 0, dtype=np.float32).reshape(3, 2)[::-1].T
    figure = rs.draw(lambda x: np.concatenate([token, x]), {"x": (1, 3)})
    assert_shows(figure, {"const": token, "out": np.concatenate([token, [[1, 2, 3]]])})


def test_results_that_are_inputs_or_each_other():
    x = np.arange(1, 4)
    figure = rs.draw(lambda x: (x, (y := x[::-1].copy()), y), {"x": (3,)})
    assert_shows(figure, {"x": x, "out0": x, "out1": x[::-1], "out2": x[::-1]})
    assert_shows(rs.draw("x", {"x": ()}), {"out": np.array(1)})


def test_padding_shows_its_value_through_a_cast():
    figure = rs.draw("np.pad(x, 1, constant_values=-0.5).astype(np.float64)", {"x": (2,)})
    assert_shows(figure, {"out": np.array([-0.5, 1, 2, -0.5])})


def test_a_huge_tensor_is_never_built():
    shape, call = (32_000, 3, 2240, 2240), "np.transpose(x, (0, 2, 3, 1))"
    rs.draw(call, {"x": (1, 1, 1, 1)})
    tracemalloc.start()
    svg = rs.draw(call, {"x": shape}).svg
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 << 20
    out = cells(svg)["out"]
    assert {(0, 0, 0, 0), (31_999, 2239, 2239, 2)} <= set(out)
    for (n, h, w, c), cell in out.items():
        assert int(cell.label) == 1 + np.ravel_multi_index((n, c, h, w), shape)
    assert "+31998" in texts(svg)


def test_elision_keeps_both_sides_of_each_cut():
    x = cells(rs.draw("tensor_split(x, [100, 517], 1)", {"x": (900, 1000)}, mode="cells").svg)["x"]
    assert {0, 99, 100, 516, 517, 999} <= {column for _, column in x}
    out = cells(rs.draw("pad(x, [[40, 7], [0, 0]])", {"x": (900, 1000)}, mode="cells").svg)["out"]
    assert {row for row, _ in marked(out, "padding")} >= {0, 39, 940, 946}
    assert {(40, 0), (939, 0)} <= set(out) - marked(out, "padding")


@pytest.mark.parametrize(
    ("call", "tensor", "cuts"),
    [
        ("tensor_split(x, [2, 3], 1)", "x", [2, 3]),
        ("concat([x, y], 1)", "out", [5]),
        ("pad(x, [[0, 0], [1, 2]])", "out", []),
    ],
)
def test_cuts_are_drawn_between_pieces(call, tensor, cuts):
    svg = rs.draw(call, {"x": (2, 5), "y": (2, 1)}).svg
    lines = re.findall(r'd="M([\d.]+) [\d.]+L\1 [\d.]+"[^>]*dasharray="5 3"', svg)
    lefts = [cell.box[0] for (row, _), cell in cells(svg)[tensor].items() if row == 0]
    assert [sum(left < float(x) for left in lefts) for x in lines] == cuts


def test_scalars_unit_axes_and_empty_axes_differ():
    scalar, unit, empty = (rs.draw("copy(x)", {"x": shape}).svg for shape in [(), (1,), (0,)])
    assert "shape (), scalar" in texts(scalar) and "axis 0" not in texts(scalar)
    assert {"axis 0", "0"} <= set(texts(unit)) and "axis 1" not in texts(unit)
    assert "empty" in texts(empty) and not cells(empty)


def test_the_exploded_view_has_the_same_cells_elsewhere():
    flat, solid = (rs.draw("flip(x)", {"x": (2, 3, 4)}, exploded=e) for e in (False, True))
    x = numbered({"x": (2, 3, 4)})["x"]
    for figure, rises in (flat, False), (solid, True):
        drawn = assert_shows(figure, {"x": x, "out": np.flip(x)})["x"]
        assert (drawn[1, 0, 0].box[1] < drawn[0, 0, 0].box[1]) == rises


def test_the_gradient_of_a_huge_broadcast_is_summed_exactly():
    figure = rs.draw("broadcast_to(x, (10**6, 3))", {"x": (3,)}, gradient=True)
    sums = np.arange(1, 3 * 10**6 + 1).reshape(-1, 3).sum(0)
    assert len(marked(assert_shows(figure, {"x": sums})["x"], "repeated")) == 3


@pytest.mark.parametrize("limit", [8, 50, 2400, 20_000])
@pytest.mark.parametrize(
    ("call", "shape"),
    [
        ("flip(x)", (2,) * 20),
        ("unstack(x, 1)", (70, 500)),
        ("flip(x)", (70, 70)),
        ("x.T.ravel()", (9, 9)),
    ],
)
def test_the_limit_on_cells_holds(call, shape, limit):
    drawn = cells(rs.draw(call, {"x": shape}, max_cells=limit, mode="cells").svg)
    assert 0 < sum(map(len, drawn.values())) <= limit


def test_following_a_chosen_element():
    figure = rs.draw(
        "tensor_split(x, 2)", {"x": (2000, 50)}, follow=("out1", (345, -20)), mode="cells"
    )
    drawn = cells(figure.svg)
    assert marked(drawn["out1"], "followed") == {(345, 30)}
    assert marked(drawn["x"], "followed") == {(1345, 30)}
    assert {"x[1345, 30] → out1[345, 30]", "out1[i, j] = x[i + 1000, j]"} <= set(texts(figure.svg))


@pytest.mark.parametrize(
    ("call", "shape", "rule"),
    [
        ("permute_dims(x, (2, 0, 1))", (2, 3, 4), "out[i, j, k] = x[j, k, i]"),
        ("pad(x, (0, 2))", (3,), "out[i] = x[i] for 0 ≤ i < 3"),
        ("roll(x, 1, 1)", (3, 4), "out[i, j] = x[i, (j - 1) % 4]"),
        ("pad(x, (2, 1))", (3,), "out[i + 2] = x[i]"),
        ("pad(x[1:], (2, 1))", (4,), "out[i] = x[i - 1] for 2 ≤ i < 5"),
        ("batch_to_space_nd(x, [2], [[1, 0]])", (2, 3), "out[i, j] = x[(j + 1) % 2, (j + 1) // 2]"),
        (f"take(x, {[k * k % 97 for k in range(90)]}, 1)", (2, 97), "out[i, j] = x[i, indices[j]]"),
    ],
)
def test_formulas_read_as_a_person_would_write_them(call, shape, rule):
    assert rule in texts(rs.draw(call, {"x": shape}).svg)


def test_two_programs_answers():
    x = np.arange(1, 7).reshape(2, 3)
    answers = {"old.py:f": [x[::-1, ::-1]], "new.py:g": [x[:, ::-1] * 1.0, np.array([np.nan])]}
    figure = draw_answers({"x": (2, 3)}, answers, follow=(0, (0, 1)))
    drawn = assert_shows(figure, {"x": x, "a.out": x[::-1, ::-1], "b.out0": x[:, ::-1]})
    assert marked(drawn["x"], "followed") == {(1, 1), (0, 1)}
    assert drawn["b.out1"][0,].label == "nan"
    assert "a.out[0, 1] = x[1, 1]; b.out0[0, 1] = x[0, 1]" in figure.alt


@pytest.mark.parametrize(
    "call", ["x[::-1].astype('i1')", "x.astype('i1')[::-1]", "x.astype('i2')[::-1].astype('i1')"]
)
def test_a_cast_adds_nothing_to_the_formula(call):
    assert rs.draw(call, {"x": (5,)}).alt.endswith("The rule is out[i] = x[4 - i].")


def test_following_padding_gives_its_value():
    draw = partial(rs.draw, "np.pad(x, 1, constant_values=7)", {"x": (2, 2)}, follow=(0, 0))
    assert draw().alt.endswith("out[0, 0] = 7.")
    assert "example" not in draw(gradient=True).alt


def test_thousands_of_pieces_keep_their_first_and_last_cuts():
    figure = rs.draw("unstack(x)", {"x": (5000, 3)}, max_cells=np.int64(2400), mode="cells")
    drawn = cells(figure.svg)
    assert {0, 1, 2, 3, 4996, 4997, 4998, 4999} <= {row for row, _ in drawn["x"]}
    assert [cell.label for cell in drawn["out4999"].values()] == ["14998", "14999", "15000"]
