"""Times other packages' input pipelines, fused and plain. `functions` or `loaders` picks a part."""

import io
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.io import decode_jpeg
from torchvision.transforms import functional, v2
from transformers import image_transforms
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb, rotate_half
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil
from transformers.models.qwen2_vl.image_processing_qwen2_vl import Qwen2VLImageProcessor

import restride as rs
from bench.timing import check, race

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
from dataloader_pipeline import MEAN, STD, collate, normalise

RANDOM = np.random.default_rng(0)
BATCH, BATCHES, WARM_BATCHES, SIDE = 64, 60, 24, 224


def cases():
    """Each result has about 48 MiB."""
    mean, std = MEAN.tolist(), STD.tolist()
    pixels = RANDOM.integers(0, 256, (2016, 2016, 3), np.uint8)
    planes = torch.rand(3, 2016, 2016)
    queries, table = torch.rand(3, 32, 1024, 128), torch.rand(1, 1024, 128)
    half = torch.rand(1, 3, 1428, 1428)
    first = partial(image_transforms.normalize, data_format="channels_first")
    return {
        "transformers rescale": (image_transforms.rescale, pixels, 1 / 255),
        "transformers normalize": (image_transforms.normalize, pixels, mean, std),
        "transformers normalize, to channels first": (first, pixels, mean, std),
        "transformers rotate_half": (rotate_half, queries),
        "transformers apply_rotary_pos_emb": (
            apply_rotary_pos_emb,
            queries,
            queries[:, :4],
            table,
            table,
        ),
        "Qwen2-VL patchify, torch": (Qwen2VLImageProcessor().patchify, half, 14, 2, 2),
        "Qwen2-VL patchify, NumPy": (
            Qwen2VLImageProcessorPil().patchify,
            half[0].numpy(),
            14,
            2,
            2,
        ),
        "torchvision to_tensor": (functional.to_tensor, pixels),
        "torchvision normalize": (functional.normalize, planes, mean, std),
        "torchvision v2 normalize": (v2.functional.normalize, planes, mean, std),
    }


def functions():
    for name, (function, *arguments) in cases().items():
        calls = {"plain": partial(function, *arguments)}
        calls["fused"] = partial(rs.fuse(function, views=True), *arguments)
        for _ in range(6):  # in which `fuse` chooses its way
            got = calls["fused"]()
        expected = calls["plain"]()
        check(name, *[x[0] if type(x) is tuple else x for x in (got, expected)])
        del got, expected
        times = race(calls)
        stages = len(rs.fuse(function, views=True).plan(*arguments).stages)
        ratio = times["plain"] / times["fused"]
        print(f"{name:44}{times['plain'] * 1e3:6.1f} ms plain, {ratio:5.1f}x, stages: {stages}")


class Photos:
    def __init__(self, items, prepare):
        self.items, self.prepare = items, prepare

    def __len__(self):
        return BATCH * BATCHES

    def __getitem__(self, i):
        return self.prepare(self.items[i % len(self.items)])


def images_a_second(data, collate_fn=None, finish=lambda batch: batch):
    loader = DataLoader(data, BATCH, shuffle=True, num_workers=2, collate_fn=collate_fn)
    for i, batch in enumerate(map(finish, loader), 1):
        assert batch.shape == (BATCH, 3, SIDE, SIDE) and batch.dtype == torch.float32
        if i == WARM_BATCHES:
            start = time.perf_counter()
        end = time.perf_counter()
    return BATCH * (BATCHES - WARM_BATCHES) / (end - start)


def loaders():
    """Images of 256 by 256 pixels, with channels last in memory, as decoders give them."""
    crop = [v2.RandomCrop(SIDE), v2.RandomHorizontalFlip()]
    scale = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN.tolist(), STD.tolist())]
    smooth = [
        Image.fromarray(x).resize((256, 256))
        for x in RANDOM.integers(0, 256, (512, 32, 32, 3), np.uint8)
    ]
    files = [io.BytesIO() for _ in smooth]
    for image, file in zip(smooth, files, strict=True):
        image.save(file, "JPEG", quality=90)
    encoded = [torch.frombuffer(file.getbuffer(), dtype=torch.uint8) for file in files]
    for name, items, decode in [
        ("decoded images", list(map(decode_jpeg, encoded)), lambda x: x),
        ("with JPEG decoding", encoded, decode_jpeg),
    ]:
        ways = {
            "v2": (v2.Compose([decode, *crop, *scale]), None),
            "v2, floats in the main process": (
                v2.Compose([decode, *crop]),
                None,
                v2.Compose(scale),
            ),
            "restride": (
                lambda x, decode=decode: decode(x).permute(1, 2, 0),
                partial(collate, side=SIDE),
                normalise,
            ),
        }
        rates = dict.fromkeys(ways, 0)
        for way, (prepare, *rest) in list(ways.items()) * 3:
            rates[way] = max(rates[way], images_a_second(Photos(items, prepare), *rest))
        for way, rate in rates.items():
            print(f"{name:20}{way:32}{rate:6.0f} images/s {rate / rates['v2']:5.2f}x")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["loaders", "functions"]:
        {"functions": functions, "loaders": loaders}[part]()
