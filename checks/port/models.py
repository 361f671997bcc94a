"""Small models with random weights, from timm and transformers, and their inputs."""

from functools import partial

import timm
import torch
import transformers

# Each name, the side of its image, and the options that make it small.
TIMM = {
    "vit_tiny_patch16_224": (224, {"depth": 1}),
    "swin_tiny_patch4_window7_224": (224, {"embed_dim": 24, "depths": (2, 2, 1, 1)}),
    "swinv2_tiny_window8_256": (256, {"embed_dim": 24, "depths": (2, 2, 1, 1)}),
    "swinv2_cr_tiny_224": (224, {"embed_dim": 24, "depths": (2, 2, 1, 1)}),
    "beit_base_patch16_224": (224, {"embed_dim": 48, "depth": 1}),
    "eva02_tiny_patch14_224": (224, {"depth": 1}),
    "cait_xxs24_224": (224, {"depth": 1}),
    "xcit_nano_12_p16_224": (224, {"depth": 1}),
    "coat_lite_tiny": (224, {}),
    "crossvit_tiny_240": (240, {}),
    "convit_tiny": (224, {}),
    "levit_128s": (224, {}),
    "maxvit_rmlp_pico_rw_256": (256, {}),
    "mobilevit_xxs": (160, {}),
    "mvitv2_tiny": (224, {}),
    "nest_tiny": (224, {}),
    "pvt_v2_b0": (96, {}),
    "twins_svt_small": (96, {"depths": (2, 2, 2, 1)}),
    "volo_d1_224": (224, {}),
    "halonet26t": (256, {}),
    "lambda_resnet26t": (128, {}),
    "davit_tiny": (96, {"embed_dims": (24, 48, 96, 192)}),
    "edgenext_xx_small": (128, {}),
    "focalnet_tiny_srf": (64, {}),
    "tnt_s_patch16_224": (224, {"depth": 1}),
    "hiera_tiny_224": (224, {"embed_dim": 16}),
    "efficientvit_b0": (96, {}),
    "tf_efficientnet_b0": (65, {}),
}

_TEXT = {
    "vocab_size": 99,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "pad_token_id": 0,
}
_GROUPED = _TEXT | {"num_key_value_heads": 2, "head_dim": 8}
_SEQ2SEQ = {"vocab_size": 99, "d_model": 32, "encoder_layers": 1, "decoder_layers": 1}
_IMAGE = {k: v for k, v in _TEXT.items() if "size" in k or "num" in k} | {"image_size": 32}


def _tokens(length=12):
    mask = torch.ones(2, length, dtype=torch.long)
    mask[1, -2:] = 0
    return {"input_ids": torch.randint(3, 99, (2, length)), "attention_mask": mask}


def _pairs():
    return _tokens() | {"decoder_input_ids": torch.randint(3, 99, (2, 5))}


def _pixels(side=32):
    return {"pixel_values": torch.randn(2, 3, side, side)}


# Each model type, its configuration and its inputs.
TRANSFORMERS = {
    "llama": (_GROUPED, _tokens),
    "mistral": (_GROUPED | {"sliding_window": 4}, _tokens),
    "mixtral": (_GROUPED | {"num_local_experts": 4}, _tokens),
    "gpt2": (_TEXT, _tokens),
    "gptj": (_TEXT | {"rotary_dim": 4}, _tokens),
    "gpt_neox": (_TEXT, _tokens),
    "gpt_bigcode": (_TEXT, _tokens),
    "codegen": (_TEXT | {"rotary_dim": 4}, _tokens),
    "bloom": (_TEXT, _tokens),
    "falcon": (_TEXT, _tokens),
    "phi3": (_TEXT, _tokens),
    "bert": (_TEXT, _tokens),
    "deberta-v2": (_TEXT | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}, _tokens),
    "convbert": (_TEXT | {"embedding_size": 32}, _tokens),
    "longformer": (_TEXT | {"attention_window": 4}, partial(_tokens, 14)),
    "xlnet": ({"vocab_size": 99, "d_model": 32, "n_layer": 1, "n_head": 4}, _tokens),
    "mamba2": (_TEXT | {"num_heads": 8, "head_dim": 8, "n_groups": 2, "chunk_size": 8}, _tokens),
    "t5": ({"vocab_size": 99, "d_model": 32, "d_ff": 48, "num_layers": 1}, _pairs),
    "bart": (_SEQ2SEQ, _pairs),
    "vit_mae": (_IMAGE | {"patch_size": 8}, _pixels),
    "swin": ({"embed_dim": 12, "depths": [2, 2], "num_heads": [3, 6]}, partial(_pixels, 60)),
    "segformer": ({}, partial(_pixels, 64)),
}


def from_timm(name):
    side, options = TIMM[name]
    return timm.create_model(name, num_classes=10, **options), {"x": torch.randn(2, 3, side, side)}


def from_transformers(name):
    options, inputs = TRANSFORMERS[name]
    config = transformers.AutoConfig.for_model(name, **options)
    return transformers.AutoModel.from_config(config, attn_implementation="eager"), inputs()


MODELS = {f"timm {name}": partial(from_timm, name) for name in TIMM} | {
    f"transformers {name}": partial(from_transformers, name) for name in TRANSFORMERS
}
