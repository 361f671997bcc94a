"""Cases from timm."""

import numpy as np
from timm import layers
from timm.data import Mixup, loader, naflex_transforms, random_erasing
from timm.layers import pos_embed_sincos
from timm.models import hiera, maxxvit, naflexvit, nest, swin_transformer, vision_transformer_sam

from checks.census.case import New, layout, mixed


def decoded(d):
    count, *shape = d.shape((4, 3, 8, 8), (-1, 3, 224, 224), 1)
    return ([(d.array(*shape, dtype=np.uint8), label) for label in range(count)],)


def labelled_pairs(d):
    pairs, _, *shape = d.shape((1, 2, 3, 8, 8), (-1, 2, 3, 224, 224))
    return d.tensor(2 * pairs, *shape), d.integers(2 * pairs, below=10)


def rotary(d):
    x = d.heads()
    return x, d.tensor(x.shape[2], 2 * x.shape[3])


def patch(d):
    return d.pick((4, 4), (16, 16))


CASES = [
    layout(swin_transformer.window_partition, lambda d: (d.nhwc(), (7, 7))),
    layout(swin_transformer.window_reverse, lambda d: (d.windows(), (7, 7), *d.grid)),
    mixed(New(lambda d: swin_transformer.PatchMerging(d.channels)), lambda d: (d.nhwc(),)),
    layout(maxxvit.grid_partition, lambda d: (d.nhwc(), [7, 7])),
    layout(maxxvit.grid_reverse, lambda d: (d.windows(), [7, 7], list(d.grid))),
    layout(maxxvit.window_partition_nchw, lambda d: (d.nchw(), d.pick([2, 2], [7, 7]))),
    layout(maxxvit.grid_partition_nchw, lambda d: (d.nchw(), d.pick([2, 2], [7, 7]))),
    layout(nest.blockify, lambda d: (d.nhwc(), d.pick(7, 14))),
    layout(nest.deblockify, lambda d: (d.fit((1, 4, 16, 4), (-1, 16, 196, 96)), d.pick(4, 14))),
    layout(
        vision_transformer_sam.window_partition,
        lambda d: (d.fit((1, 7, 7, 4), (-1, 64, 64, 96)), d.pick(4, 14)),
    ),
    layout(
        New(lambda d: hiera.Unroll(d.pick((32, 32), (224, 224)), (4, 4), [(2, 2)] * 3)),
        lambda d: (d.fit((1, 64, 4), (-1, 3136, 96)),),
    ),
    layout(naflexvit.batch_patchify, lambda d: (d.pixels(), patch(d))),
    layout(
        naflex_transforms.patchify_image,
        lambda d: (d.tensor(3, d.side(12), d.side(12) - 1), patch(d)),
    ),
    layout(layers.SpaceToDepth(), lambda d: (d.pixels(),)),
    layout(layers.DepthToSpace(2), lambda d: (d.nchw(),)),
    layout(layers.pad_same, lambda d: (d.nchw(), (3, 3), (2, 2))),
    layout(layers.nchw_to, lambda d: (d.nchw(), layers.Format.NLC)),
    layout(layers.PatchDropout(0.25), lambda d: (d.tokens(),)),
    mixed(layers.DropPath(0.2), lambda d: (d.tokens(),)),
    mixed(New(lambda d: layers.BlurPool2d(d.pick(16, 128))), lambda d: (d.nchw(),)),
    mixed(
        New(lambda d: layers.PatchEmbed(None, 4, embed_dim=d.pick(64, 96))), lambda d: (d.pixels(),)
    ),
    mixed(pos_embed_sincos.rot, lambda d: (d.heads(),)),
    mixed(layers.apply_rot_embed_cat, rotary),
    layout(loader.fast_collate, decoded),
    mixed(Mixup(0.0, cutmix_alpha=1.0, num_classes=10), labelled_pairs),
    layout(random_erasing.RandomErasing(1.0, device="cpu"), lambda d: (d.pixels(),)),
]
