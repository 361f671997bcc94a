"""Rules forwards, against torch, and backwards, against the original."""

import json
import random
from pathlib import Path

import pytest
import torch
from checkpoints import assert_same, load, rand, rule, save

import restride as rs

GO, BACK = "a.safetensors -o b.safetensors", "b.safetensors -o c.safetensors --reverse"
LIKE = f"{BACK} --like a.safetensors"


def there_and_back(convert, recipe, old, new, back=BACK):
    save(old, "a.safetensors")
    convert(recipe, GO)
    assert_same(load("b.safetensors"), new)
    convert(recipe, back)
    assert_same(load("c.safetensors"), old)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e4m3fn])
def test_each_kind_of_rule(convert, dtype):
    recipe = (
        rule("h.{i}.ln_1.{kind}", to="layers.{i}.norm.{kind}")
        + rule("h.{i}.c_attn", "x.T.chunk(3)", ["layers.{i}.q", "layers.{i}.k", "layers.{i}.v"])
        + rule({"gate": "h.{i}.gate", "up": "h.{i}.up"}, "concat([gate, up])", "layers.{i}.gate_up")
        + "same_shape = true\n"
        + rule("h.{i}.experts.{*}.weight", "stack(x)", "layers.{i}.experts")
    )
    old = {"wte": rand(5, 4, dtype=dtype), "step": torch.tensor(7), "none": rand(0, 3)}
    new = dict(old)
    for i in range(2):
        shapes = {"ln_1.weight": [4], "ln_1.bias": [4], "c_attn": [4, 18], "gate": [6, 4]}
        shapes |= {"up": [6, 4]} | {f"experts.{e}.weight": [3, 4] for e in range(12)}
        h = {name: rand(*shape, dtype=dtype) for name, shape in shapes.items()}
        made = {"norm.weight": h["ln_1.weight"], "norm.bias": h["ln_1.bias"]}
        made |= dict(zip("qkv", h["c_attn"].T.chunk(3), strict=True))
        made["gate_up"] = torch.cat([h["gate"], h["up"]])
        made["experts"] = torch.stack([h[f"experts.{e}.weight"] for e in range(12)])
        old |= {f"h.{i}.{name}": x for name, x in h.items()}
        new |= {f"layers.{i}.{name}": x for name, x in made.items()}
    there_and_back(convert, recipe, old, new)


def by_torch(do, x):
    return eval(do, {"torch": torch, "x": x})


@pytest.mark.parametrize(
    ("do", "shape"),
    [
        ("x.T", (6, 6)),
        ("x.permute(2, 3, 1, 0)", (8, 4, 3, 3)),
        ("x.permute(2, 0, 1).flip(0)", (2, 3, 4)),
        ("x.T[..., None, None]", (3, 5)),
        ("x[:, :, 0, 0].T.reshape(x.shape[1], x.numel() // x.shape[1])", None),
        ("x.squeeze(1).T", None),
        ("x.unflatten(0, (3, 2, -1)).transpose(1, 2).flatten(0, 2)", (24, 5)),
        ("x.unflatten(0, (4, -1))", (8, 3)),
        ("x.roll(2, 1)", (3, 5)),
        ("torch.cat([x[3:], x[:3]])", None),
        ("x.repeat_interleave(2, 0)", None),
        ("torch.nn.functional.pad(x, (0, 0, 0, 2))", (3, 5)),
        ("x[[2, 0, 4, 1, 3]]", None),
    ],
)
def test_old_shapes_are_right_or_asked_for(convert, do, shape):
    """With a shape, they must be found. Otherwise the command may ask, but never be wrong."""
    x = rand(
        *(shape or ((5, 3, 1, 1) if ", 0, 0]" in do else (5, 1, 3)[:: 1 if "sq" in do else 2]))
    )
    recipe = rule("w", do)
    there_and_back(convert, recipe, {"w": x}, {"w": by_torch(do, x)}, BACK if shape else LIKE)
    try:
        rs.convert("recipe.toml", "b.safetensors", "d.safetensors", reverse=True)
    except rs.Error as error:
        assert "--like" in str(error)
    else:
        assert_same(load("d.safetensors"), {"w": x})


@pytest.mark.parametrize(
    ("source", "do", "shapes"),
    [
        ({"a": "a", "b": "b"}, "concat([a, b])", {"a": (6, 4), "b": (2, 4)}),
        ({"a": "a", "b": "b"}, "concat([a.T, b.T], 1)", {"a": (3, 4), "b": (4, 4)}),
        (
            {"a": "a", "b": "b"},
            "concat([t.unflatten(0, (4, -1)) for t in (a, b)], 1).flatten(0, 1)",
            {"a": (16, 3), "b": (8, 3)},
        ),
        ("a", "x.reshape(-1)", {"a": (3, 5)}),
        ("a", "x.flatten(1)", {"a": (3, 5, 1)}),
        ("a", "x.squeeze()", {"a": (3, 1, 5)}),
        ("a", "x.reshape(2, 2, -1).transpose(0, 1).reshape(-1, 3)", {"a": (4, 3, 2)}),
        ("a", "pad(x, [(0, -len(x) % 8), (0, 0)])", {"a": (5, 3)}),
        ("a.{*}", "concat(x)", {"a.0": (2, 3), "a.1": (5, 3)}),
        ("a", "x.to(torch.float64)", {"a": (2, 3)}),
    ],
)
def test_it_asks_where_the_old_header_cannot_be_told(convert, source, do, shapes):
    old, recipe = {name: rand(*shape) for name, shape in shapes.items()}, rule(source, do, "w")
    save(old, "a.safetensors")
    convert(recipe, GO)
    message = convert.refused(recipe, BACK)
    assert "rule 1" in message and "--like" in message
    data = Path("a.safetensors").read_bytes()
    header = data[: 8 + int.from_bytes(data[:8], "little")]
    Path("head.safetensors").write_bytes(header)
    Path("head.json").write_bytes(header[8:])
    for like in "a.safetensors", "head.safetensors", "head.json":
        convert(recipe, f"{BACK} --like {like}")
        assert_same(load("c.safetensors"), old)


@pytest.mark.parametrize("back", [BACK, LIKE])
@pytest.mark.parametrize(
    "lossy",
    [
        rule("w", "x[:3]"),
        rule("w", "x[:, ::2]"),
        rule("w", "x[[0, 3, 3, 1, 5, 2]]"),
        rule("w", "concat([x[:3], x[2:5]])"),
        rule("w", "x.to(torch.bfloat16)"),
        rule("w", drop=True),
    ],
)
def test_a_rule_that_loses_data_is_not_reversed(convert, lossy, back):
    save({"w": rand(6, 4), "b": rand(2)}, "a.safetensors")
    recipe = rule("b", to="bias") + lossy
    convert(recipe, GO)
    message = convert.refused(recipe, back)
    assert "rule 2 (w)" in message and "lose" in message


def test_random_chains_come_back(convert):
    steps = [
        "x.T",
        "x.flip(0)",
        "x.roll(3, 1)",
        "x.reshape(x.shape[1], -1)",
        "torch.cat([x, x[1:3]])",
        "torch.cat([x[:, 1::2], x[:, ::2]], 1)",
        "x.repeat_interleave(2, 1)",
        "x.unfold(1, 2, 1).flatten(1)",
        "torch.nn.functional.pad(x[None], (1, 2), 'reflect')[0]",
        "x[[2, 0, 3, 0] + [(7 * i + 1) % 4 + 0 for i in range(2)] + list(range(1, len(x)))]",
        "torch.cat([x[[3, 0, 2]], x[[1, 0] + list(range(len(x) - 1, 3, -1))]])",
    ]
    rng, old = random.Random(0), {"w": rand(6, 10)}
    for _ in range(40):
        chain, x = rng.choices(steps, k=rng.randint(1, 3)), old["w"]
        for step in chain:
            x = by_torch(step, x)
        recipe = rule("w", "\n".join(f"x = {step}" for step in chain))
        there_and_back(convert, recipe, old, {"w": x}, LIKE)


def test_tied_weights(convert):
    recipe, x = rule("embed", "[x, x]", ["embed", "head"]), rand(5, 3)
    there_and_back(convert, recipe, {"embed": x}, {"embed": x, "head": x})
    save({"embed": x, "head": x + 1}, "b.safetensors")  # as after training them apart
    assert "head is no longer" in convert.refused(recipe, BACK)
    convert(recipe, f"{BACK} --force")


def test_a_widening_cast_comes_back_unless_values_changed(convert):
    recipe, x = rule("w", "x.T.float()"), rand(3, 4, dtype=torch.bfloat16)
    there_and_back(convert, recipe, {"w": x}, {"w": x.T.float()}, LIKE)
    save({"w": x.T.float() + 1e-5}, "b.safetensors")
    assert "lose data" in convert.refused(recipe, LIKE)


def test_a_list_is_scattered_and_placeholders_are_values(convert):
    recipe = rule("l.{i}.all", "x.roll(i, 0).unbind(0)", "l.{i}.e{*}")
    old = {f"l.{i}.all": rand(11, 2) for i in range(3)}
    new = {f"l.{i}.e{e}": old[f"l.{i}.all"][(e - i) % 11] for i in range(3) for e in range(11)}
    there_and_back(convert, recipe, old, new)


MERGE = (
    rule("gate_up", "g, u = zip(*[t.chunk(2) for t in x]); concat(g + u)", same_shape=True)
    + rule("down", "concat(x, 1)", same_shape=True)
    + rule("bias", "x[0].flip(0)")
)
SPLIT = (
    rule("gate_up", "g, u = x.chunk(2); [concat(p) for p in zip(g.chunk(ranks), u.chunk(ranks))]")
    + rule("down", "x.chunk(ranks, 1)")
    + rule("bias", "x.flip(0)")
)
RANKS, AGAIN = "r0.safetensors r1.safetensors", "-o s0.safetensors -o s1.safetensors"


@pytest.fixture
def ranks(convert):
    shared = {"norm": rand(4), "bias": rand(4)}
    each = [{"gate_up": rand(6, 4), "down": rand(4, 3), **shared} for _ in range(2)]
    for rank, tensors in enumerate(each):
        save(tensors, f"r{rank}.safetensors")
    return each


def test_ranks_are_merged_and_split(convert, ranks):
    def mlp(w, x):
        gate, up = (x @ w["gate_up"].T).chunk(2, 1)
        return (gate.sigmoid() * up) @ w["down"].T

    convert(MERGE, f"{RANKS} -o whole.safetensors")
    whole, x = load("whole.safetensors"), rand(5, 4)
    torch.testing.assert_close(mlp(whole, x), mlp(ranks[0], x) + mlp(ranks[1], x))
    for recipe, option in (MERGE, "--reverse"), (SPLIT, ""):
        convert(recipe, f"whole.safetensors {AGAIN} {option}")
        for rank in range(2):
            assert_same(load(f"s{rank}.safetensors"), ranks[rank])
    convert(SPLIT, f"{RANKS} -o again.safetensors --reverse")
    assert_same(load("again.safetensors"), whole)


@pytest.mark.parametrize("name", ["norm", "bias"])
def test_what_is_not_merged_must_be_equal(convert, ranks, name):
    save(ranks[1] | {name: ranks[1][name] * torch.tensor([1, 1, 1, -1])}, "r1.safetensors")
    assert f"{name}: it differs" in convert.refused(MERGE, f"{RANKS} -o whole.safetensors")


def test_no_rank_appears_unless_all_do(convert, ranks):
    save({"w": torch.tensor([1.0, 1e9])}, "a.safetensors")
    message = convert.refused(rule("w", "x.half().chunk(2)"), f"a.safetensors {AGAIN}")
    assert "float16 cannot hold" in message


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        (rule("l.{i}.wieght"), ["rule 1 (l.{i}.wieght)", "no tensor matches", "l.0.weight"]),
        (rule("l.{i}.weight") + rule("l.1.{kind}"), ["rule 1", "rule 2", "l.1.weight"]),
        (rule("l.{i}.weight", to="w"), ["named w", "l.0.weight", "l.1.weight"]),
        (rule("l.0.weight", to="l.0.bias"), ["named l.0.bias", "rule 1", "kept"]),
        (rule("e.{*}", "stack(x)", "e"), ["rule 1", "gap", "e.1"]),
        (rule({"w": "l.{i}.weight", "b": "l.{i}.bias"}, "[w, b]"), ["rule 1", "no l.1.bias"]),
        (rule("l.{i}.weight", "x.view(3, 4)"), ["rule 1", "l.1.weight", "(2, 4)"]),
        (rule("l.0.weight", "x.chunk(3)"), ["rule 1", "l.0.weight", "a list of 3"]),
        (rule("l.0.weight", "x.chunk(2)", ["a", "b", "c"]), ["3 names", "a list of 2"]),
        (rule("l.0.weight", "x.shape[0]"), ["l.0.weight", "gives 3"]),
        (rule({"w": "l.0.weight", "b": "l.0.bias"}, "w", "w"), ["l.0.bias", "drop = true"]),
        (rule("l.{i}.weight", "x", shape=[3, 4]), ["l.1.weight has shape (2, 4)"]),
        (rule("l.0.weight", "x.view(config.head, -1)"), ["no head", "heads?"]),
        (rule("l.0.weight", "x + 1"), ["rule 1", "arithmetic"]),
        (rule("l.0.weight", "x.T("), ["rule 1", "`do`"]),
        (rule("l.0.weight", too="w"), ["rule 1", "unknown key `too`", "to?"]),
        (rule("l.{i}.weight", to="l.{j}"), ["{j}"]),
        (rule("l.{i.weight"), ["lone {"]),
        (rule("l.0.weight", to=[]), ["drop = true"]),
        (rule("l.0.weight", to=["a", "b"]), ["needs a `do`"]),
        (rule("l.0.weight", to="a", drop=True), ["cannot have `to`"]),
        ('[values]\na = "a + 1"\n' + rule("l.0.weight", "x.roll(a)"), ["a is defined by"]),
        ("[rule]\nfrom = 'a'", ["[[rule]]"]),
        ("rules = []", ["unknown key `rules`"]),
        ("version = 2\nnews = 1", ["version 2"]),
        ("[[rule]]\nfrom = “a”", ["line 3", "in place of '“'"]),
    ],
)
def test_mistakes_are_named_before_anything_is_written(convert, recipe, words):
    shapes = {"l.0.weight": (3, 4), "l.0.bias": (3,), "l.1.weight": (2, 4), "e.0": (), "e.2": ()}
    save({name: rand(*shape) for name, shape in shapes.items()}, "a.safetensors")
    Path("config.json").write_text('{"heads": 2}')
    message = convert.refused(recipe, GO)
    assert [word for word in words if word not in message] == [], message


def test_a_dry_run_prints_and_writes_nothing(convert):
    save({"w": rand(2, 6, dtype=torch.bfloat16), "b": rand(3), "z": rand(1)}, "a.safetensors")
    recipe = rule("w", "x.T.chunk(2)", ["p", "q"]) + rule("z", drop=True)
    rows = [" ".join(line.split()) for line in convert(recipe, f"{GO} --dry-run").splitlines()]
    assert rows[1:5] == [
        "- b (3,) float32 b (3,) float32",
        "2 z (1,) float32 (dropped)",
        "1 w (2, 6) bfloat16 p (3, 2) bfloat16",
        "q (3, 2) bfloat16",
    ]
    assert not Path("b.safetensors").exists()


def test_from_python_with_a_recipe_as_windows_saves_it(convert):
    save({"权重": (x := rand(4, 6))}, "a.safetensors")
    text = '[[rule]]\nfrom = "权重"\ndo = """\ny = x.T\nreshape（y， [config.text.heads, -1]）\n"""'
    Path("r.toml").write_bytes(("\ufeff" + text).replace("\n", "\r\n").encode())
    Path("config.json").write_bytes(json.dumps({"text": {"heads": 2}}).encode("utf-8-sig"))
    seen = []
    made = rs.convert("r.toml", Path("a.safetensors"), "b", progress=lambda *p: seen.append(p))
    assert_same(load("b"), {"权重": x.T.reshape(2, -1)})
    assert made.new == [{"权重": ((2, 12), "float32")}] and seen[-1] == (96, 96)
