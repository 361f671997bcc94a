"""Cases from transformers."""

import transformers
from transformers import cache_utils, image_transforms, trainer_pt_utils
from transformers.data.data_collator import torch_default_data_collator
from transformers.models.bart import modeling_bart as bart
from transformers.models.cohere import modeling_cohere as cohere
from transformers.models.gptj import modeling_gptj as gptj
from transformers.models.idefics3 import modeling_idefics3 as idefics3
from transformers.models.llama import modeling_llama as llama
from transformers.models.llama4 import modeling_llama4 as llama4
from transformers.models.llava_next import modeling_llava_next as llava
from transformers.models.longformer.modeling_longformer import LongformerSelfAttention
from transformers.models.longt5 import modeling_longt5 as longt5
from transformers.models.mamba2 import modeling_mamba2 as mamba2
from transformers.models.patchtst import modeling_patchtst as patchtst
from transformers.models.pix2struct import image_processing_pix2struct as pix2struct
from transformers.models.siglip2 import image_processing_siglip2 as siglip2
from transformers.models.swin import modeling_swin as swin
from transformers.models.vit_mae import modeling_vit_mae as mae
from transformers.models.vitdet import modeling_vitdet as vitdet
from transformers.models.xlnet.modeling_xlnet import XLNetRelativeAttention

from checks.census.case import New, layout, mixed


def masked_autoencoder(d):
    """Its patches are of the usual size. Its layers, which are not run, are tiny."""
    encoder = {"hidden_size": 4, "num_attention_heads": 1, "num_hidden_layers": 0}
    decoder = {f"decoder_{name}": value for name, value in encoder.items()}
    sizes = {"image_size": d.pick(8, 224), "patch_size": d.pick(4, 16)}
    return mae.ViTMAEForPreTraining(transformers.ViTMAEConfig(**encoder, **decoder, **sizes))


def connector(d):
    part = {"hidden_size": 4, "num_attention_heads": 1}
    config = transformers.Idefics3Config(vision_config=part, text_config=part)
    return idefics3.Idefics3Connector(config)


def shifted_layer(d):
    return swin.SwinLayer(transformers.SwinConfig(), d.channels, d.grid, 1, shift_size=3)


def series_patcher(d):
    length, patch = d.pick((64, 8), (512, 16))
    sizes = {"context_length": length, "patch_length": patch, "patch_stride": patch // 2}
    return patchtst.PatchTSTPatchify(transformers.PatchTSTConfig(**sizes))


def prefilled(d, build, *rest):
    """The update method of a cache that has seen a prompt."""
    keys, values = d.heads(), d.heads()
    cache = build(keys.shape[2])
    cache.update(keys, values, *rest)
    return cache.update


def next_token(d):
    return d.heads(1), d.heads(1)


def rotary(d):
    q, k = d.heads(), d.heads()
    return q, k, d.tensor(1, *q.shape[2:]), d.tensor(1, *q.shape[2:])


def padded_windows(d):
    size, hw, padded = d.pick((4, (7, 7), (8, 8)), (14, (64, 64), (70, 70)))
    batch, *_, channels = d.shape((1, 7, 7, 4), (-1, 64, 64, 96))
    return d.tensor(batch * (padded[0] // size) ** 2, size, size, channels), size, padded, hw


def logits(d, make):
    batch, length, classes = d.shape((2, 8, 8), (-1, 128, 256))
    return make(batch, length, classes), make(batch, length - 3, classes)


def features(d):
    return ([{"pixel_values": x, "label": i} for i, x in enumerate(d.samples())],)


def chunk_scores(d):
    return d.fit((2, 2, 8, 9), (-1, 2, 256, 257))


CASES = [
    layout(swin.window_partition, lambda d: (d.nhwc(), 7)),
    layout(swin.window_reverse, lambda d: (d.windows(), 7, *d.grid)),
    layout(New(lambda d: shifted_layer(d).cyclic_shift), lambda d: (d.nhwc(),)),
    layout(
        New(lambda d: shifted_layer(d).maybe_pad),
        lambda d: (x := d.nhwc()[:, 2:, 2:], *x.shape[1:3]),
    ),
    mixed(
        New(lambda d: swin.SwinPatchMerging(d.channels)), lambda d: (d.nhwc().flatten(1, 2), d.grid)
    ),
    layout(
        vitdet.window_partition, lambda d: (d.fit((1, 7, 7, 4), (-1, 64, 64, 96)), d.pick(4, 14))
    ),
    layout(vitdet.window_unpartition, padded_windows),
    layout(New(lambda d: masked_autoencoder(d).patchify), lambda d: (d.pixels(),)),
    layout(
        New(lambda d: masked_autoencoder(d).unpatchify),
        lambda d: (d.fit((1, 4, 48), (-1, 196, 768)),),
    ),
    layout(llama.repeat_kv, lambda d: (d.heads(d.pick(2, None)), 4)),
    mixed(llama.rotate_half, lambda d: (d.heads(),)),
    mixed(cohere.apply_rotary_pos_emb, rotary),
    mixed(gptj.rotate_every_two, lambda d: (d.heads(),)),
    mixed(cohere.rotate_half, lambda d: (d.heads().bfloat16(),)),
    layout(llama4.pixel_shuffle, lambda d: (d.tokens(), 0.5)),
    layout(New(lambda d: connector(d).pixel_shuffle), lambda d: (d.tokens(), 2)),
    layout(llava.unpad_image, lambda d: (d.fit((4, 8, 8), (-1, 48, 48)), (480, 640))),
    layout(longt5._split_into_blocks, lambda d: (d.tokens(), d.pick(5, 100), 1)),
    layout(
        longt5._concatenate_3_blocks, lambda d: (d.fit((1, 3, 4, 2, 4), (1, -1, 128, 6, 64)), 1, 2)
    ),
    layout(
        LongformerSelfAttention._chunk,
        lambda d: (d.fit((2, 16, 4), (-1, 1024, 64)), d.pick(4, 256)),
    ),
    layout(LongformerSelfAttention._pad_and_diagonalize, lambda d: (chunk_scores(d),)),
    layout(
        LongformerSelfAttention._pad_and_transpose_last_two_dims,
        lambda d: (chunk_scores(d), (0, 0, 0, 1)),
    ),
    layout(
        XLNetRelativeAttention.rel_shift_bnij,
        lambda d: (x := d.fit((1, 4, 8, 16), (-1, 4, 128, 256)), x.shape[2]),
    ),
    layout(mamba2.reshape_into_chunks, lambda d: (d.tokens()[:, 3:], 3, d.pick(8, 64))),
    layout(bart.shift_tokens_right, lambda d: (d.integers(*d.shape((4, 32), (-1, 512), 8)), 1, 2)),
    layout(New(series_patcher), lambda d: (d.fit((1, 64, 2), (-1, 512, 7)),)),
    layout(
        siglip2.convert_image_to_patches,
        lambda d: (d.tensor(3, *[d.side(12, d.pick(4, 16))] * 2), d.pick(4, 16)),
    ),
    layout(pix2struct.torch_extract_patches, lambda d: (d.pixels(), *d.pick((4, 4), (16, 16)))),
    layout(image_transforms.split_to_tiles, lambda d: (d.pixels(), 2, 2)),
    layout(image_transforms.to_channel_dimension_format, lambda d: (d.photo(), "channels_first")),
    layout(image_transforms.flip_channel_order, lambda d: (d.photo(),)),
    layout(image_transforms.center_crop, lambda d: (x := d.photo(), (len(x) - 4, len(x) + 4))),
    layout(image_transforms.pad, lambda d: (d.photo(), 2), mode="reflect"),
    layout(image_transforms.divide_to_patches, lambda d: (x := d.photo(), len(x) // 2)),
    mixed(image_transforms.normalize, lambda d: (d.photo(), 0.5, 0.25)),
    layout(
        New(lambda d: prefilled(d, lambda n: cache_utils.DynamicCache(), 0)),
        lambda d: (*next_token(d), 0),
    ),
    layout(New(lambda d: prefilled(d, cache_utils.DynamicSlidingWindowLayer)), next_token),
    layout(
        New(lambda d: prefilled(d, lambda n: cache_utils.StaticSlidingWindowLayer(n, n))),
        next_token,
    ),
    layout(torch_default_data_collator, features),
    layout(trainer_pt_utils.torch_pad_and_concatenate, lambda d: logits(d, d.tensor)),
    layout(trainer_pt_utils.numpy_pad_and_concatenate, lambda d: logits(d, d.array)),
]
