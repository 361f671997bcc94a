"""Cases from torch."""

import torch
from torch import distributions, nn
from torch.nn.utils import parameters_to_vector, rnn
from torch.utils.data import default_collate

from checks.census.case import New, layout, mixed


def hooked(d):
    """Hooks that count calls and keep an activation, as a feature extractor's do."""

    def count(module, arguments):
        module.calls += 1

    def keep(module, arguments, result):
        module.kept = result

    model = nn.Sequential(nn.ZeroPad2d(1), nn.PixelUnshuffle(2), nn.Flatten(2))
    model.calls = 0
    model.register_forward_pre_hook(count)
    model[1].register_forward_hook(keep)
    return model


def packed(d):
    return (rnn.pack_sequence(d.sequences(), enforce_sorted=False),)


def parameters(d):
    weights = [nn.Parameter(x.detach()) for x in d.samples()]
    d.leaves += weights
    return (weights,)


def maps(d):
    return (d.nchw(),)


CASES = [
    layout(nn.PixelShuffle(2), maps),
    layout(nn.PixelUnshuffle(2), lambda d: (d.pixels(),)),
    layout(nn.ChannelShuffle(4), maps),
    layout(nn.ZeroPad2d(1), maps),
    layout(nn.ReflectionPad2d(1), lambda d: (d.nchw().to(memory_format=torch.channels_last),)),
    layout(nn.ReplicationPad2d(1), maps),
    layout(nn.CircularPad2d(1), maps),
    layout(nn.ConstantPad1d((3, 0), 0.0), lambda d: (d.tokens().transpose(1, 2),)),
    layout(nn.Flatten(), lambda d: (d.nhwc().permute(0, 3, 1, 2),)),
    layout(nn.Unflatten(2, (4, -1)), lambda d: (d.tokens(),)),
    layout(nn.Unfold(3), lambda d: (d.fit((1, 2, 6, 6), (-1, 64, 28, 28)),)),
    layout(nn.Upsample(scale_factor=2), lambda d: (d.fit((1, 4, 4, 4), (-1, 128, 28, 28)),)),
    layout(New(hooked), lambda d: (d.pixels(),)),
    mixed(nn.GLU(), lambda d: (d.tokens(),)),
    mixed(nn.Dropout(0.1), lambda d: (d.tokens(),)),
    mixed(New(lambda d: nn.BatchNorm2d(d.pick(16, 128))), maps),
    mixed(
        New(lambda d: nn.MultiheadAttention(d.pick(16, 64), 2, batch_first=True).eval()),
        lambda d: (d.fit((1, 16, 16), (-1, 49, 64)),) * 3,
        need_weights=False,
    ),
    layout(rnn.pad_sequence, lambda d: (d.sequences(),), batch_first=True),
    layout(rnn.pack_sequence, lambda d: (d.sequences(),), enforce_sorted=False),
    layout(rnn.pad_packed_sequence, packed),
    layout(default_collate, lambda d: ([(x, i) for i, x in enumerate(d.samples())],)),
    layout(parameters_to_vector, parameters),
    layout(torch.block_diag, lambda d: (d.matrix(), d.matrix())),
    layout(torch.rot90, lambda d: (d.pixels(), 1, (2, 3))),
    layout(torch.fft.fftshift, lambda d: (d.matrix(),)),
    layout(torch.tensor_split, lambda d: (d.tokens(), 3, -1)),
    layout(torch.meshgrid, lambda d: (d.tensor(d.side()), d.tensor(d.side())), indexing="ij"),
    layout(torch.cartesian_prod, lambda d: (d.tensor(d.side()), d.tensor(d.side()))),
    mixed(New(lambda d: distributions.Normal(d.tokens(), 1.0).rsample), lambda d: ()),
    mixed(New(lambda d: distributions.Bernoulli(d.tokens()).sample), lambda d: ()),
    layout(distributions.ReshapeTransform((16,), (4, 4)), lambda d: (d.fit((16, 16), (-1, 16)),)),
]
