"""Whole models with random weights, fused and plain: whether they are equal, and their speed."""

import argparse
import functools
import re

import timm
import torch
import torchvision
import transformers

import restride as rs
from bench.timing import best, race
from checks.census.case import Case, New
from checks.census.data import SMALL
from checks.census.settings import run_under_each
from checks.census.twins import Twin, first_differences

SWINS = {
    "timm Swin-T": lambda: timm.create_model("swin_tiny_patch4_window7_224"),
    "torchvision Swin-T": torchvision.models.swin_t,
    "transformers Swin-T": lambda: transformers.SwinModel(transformers.SwinConfig()),
}
SEEDS = range(1, 5)
NEW_TOKENS = 24


def compare(name, case, fuse, grad):
    """Prints what differs, or else the speed of a forward pass. Returns whether they are equal."""
    fused, plain = Twin(case, SMALL, grad, False, fuse), Twin(case, SMALL, grad, False)
    found = first_differences(fused, plain, SEEDS)
    if isinstance(plain.function, torch.nn.Module):
        if not isinstance(fused.function, torch.nn.Module):
            found.append("the fused model is not a module")
        elif list(fused.function.state_dict()) != list(plain.function.state_dict()):
            found.append("the keys of state_dict differ")
    if found:
        print(f"DIFFERS {name}", *found[:5], sep="\n    ")
        return False
    arguments = case.arguments(case.data(0, SMALL, grad))
    calls = {
        side: functools.partial(twin.function, *arguments)
        for side, twin in [("plain", plain), ("fused", fused)]
    }
    with torch.set_grad_enabled(grad):
        best(calls["fused"], 0, least=4)  # more warm-up, on top of the calls that were compared
        times = race(calls, 0, rounds=2)
    print(
        f"equal   {name:36} plain {times['plain'] * 1e3:6.1f} ms,"
        f" fused {times['fused'] * 1e3:6.1f} ms, {times['plain'] / times['fused']:.2f}x"
    )
    return True


def swin(build, training):
    return Case(New(lambda d: build().train(training)), lambda d: (d.tensor(1, 3, 224, 224),))


def llama(data):
    config = transformers.LlamaConfig(
        vocab_size=1000,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=2,
        pad_token_id=0,
    )
    # Random weights tend to repeat one token, so the logits and the cache are compared too.
    return functools.partial(
        transformers.LlamaForCausalLM(config).eval().generate,
        min_new_tokens=NEW_TOKENS,
        max_new_tokens=NEW_TOKENS,
        use_cache=True,
        output_logits=True,
        return_dict_in_generate=True,
    )


def fuse_forward(generate):
    model = generate.func.__self__
    model.forward = rs.fuse(model.forward)
    return generate


def check(options):
    torch.set_num_threads(1)
    rs.set_threads(1)
    runs = {
        f"{name}, {mode}": (swin(build, training), rs.fuse, training)
        for name, build in SWINS.items()
        for mode, training in [("inference", False), ("training", True)]
    }
    prompts = Case(New(llama), lambda d: (1 + d.integers(2, 64, below=999),))
    runs[f"Llama, generating {NEW_TOKENS} tokens"] = (prompts, fuse_forward, False)
    equal = [compare(name, *run) for name, run in runs.items() if re.search(options.name, name)]
    print(f"{sum(equal)} of {len(equal)} are equal")
    return bool(equal) and all(equal)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="", help="a pattern to find in models' names")
    run_under_each(__spec__.name, parser, check)
