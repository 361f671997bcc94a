"""The movement entries of the installed torch's OpInfo database, through the torch dialect."""

import warnings

import pytest
import torch

import restride as rs
from restride._dialects.torch import DIALECT

with warnings.catch_warnings(action="ignore"):
    from torch.testing._internal.common_methods_invocations import op_db

NAMES = """H T __getitem__ _chunk_cat alias_copy as_strided as_strided_copy as_strided_scatter
atleast_1d atleast_2d atleast_3d block_diag broadcast_tensors broadcast_to cartesian_prod cat chunk
clone column_stack combinations constant_pad_nd contiguous diag diag_embed diagflat diagonal
diagonal_copy diagonal_scatter dsplit dstack expand expand_as expand_copy fft.fftshift fft.ifftshift
flatten flip fliplr flipud gather hsplit hstack index_copy index_fill index_select linalg.diagonal
mH mT masked_fill masked_scatter masked_select meshgrid movedim narrow narrow_copy
nn.functional.channel_shuffle nn.functional.embedding nn.functional.pad nn.functional.pixel_shuffle
nn.functional.pixel_unshuffle nn.functional.unfold nn.functional.upsample_nearest permute
permute_copy ravel repeat repeat_interleave reshape reshape_as roll rot90 scatter select
select_scatter slice slice_scatter split split_with_sizes split_with_sizes_copy squeeze squeeze_copy
stack t t_copy take take_along_dim tensor_split tile to transpose transpose_copy tril triu unbind
unbind_copy unflatten unfold unfold_copy unsafe_chunk unsafe_split unsqueeze unsqueeze_copy view
view_as view_copy vsplit vstack""".split()  # noqa: SIM905
ENTRIES = [op for op in op_db if op.name in NAMES]
# Samples that are not layout, or that reach memory outside their input, by restride's reason.
REFUSALS = ("arithmetic", "resampling", "not the input's own")
ALL_REFUSED = ("nn.functional.upsample_nearest",)


def entry_of(op):
    paths = [f"torch.{prefix}{op.name}" for prefix in ("", "Tensor.", "ops.aten.")]
    return next(DIALECT.apis[path] for path in paths if path in DIALECT.apis)


def test_the_database_has_every_name():
    assert {op.name for op in ENTRIES} == set(NAMES)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("op", ENTRIES, ids=lambda op: op.full_name)
def test_samples(op, record_property):
    torch.manual_seed(0)
    entry, agreed, refused = entry_of(op), 0, 0
    for sample in op.sample_inputs("cpu", torch.float32):
        args, kwargs = (sample.input, *sample.args), sample.kwargs
        expected = op(*args, **kwargs)
        if op.name == "nn.functional.embedding":  # the database puts the weight first
            args = args[::-1]
        try:
            found = entry(*args, **kwargs)
        except rs.Error as error:
            assert any(reason in str(error) for reason in REFUSALS), (sample, error)
            refused += 1
            continue
        torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)
        agreed += 1
    record_property("samples", (agreed, refused))
    assert bool(agreed) != (op.full_name in ALL_REFUSED)
