"""Cases from torchvision. A flip has p=1 where the best time would be that of not flipping."""

import torch
from torchvision import transforms as v1
from torchvision import tv_tensors, utils
from torchvision.models import maxvit, shufflenetv2, swin_transformer
from torchvision.models.detection import rpn, transform
from torchvision.transforms import functional, v2

from checks.census.case import New, layout, mixed


def image(d):
    return (d.chw(),)


def segmented(d):
    return tv_tensors.Image(d.chw()), tv_tensors.Mask(d.chw(1)[0])


def detected(d):
    x = tv_tensors.Image(d.chw())
    corners = d.integers(5, 4, below=8) + torch.tensor([0, 0, 8, 8])
    boxes = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=x.shape[1:])
    return ({"image": x, "boxes": boxes, "labels": d.integers(5)},)


def video(d):
    return tv_tensors.Video(
        d.integers(*d.shape((4, 3, 8, 8), (-1, 3, 224, 224), 1), dtype=torch.uint8)
    )


def crop_size(d):
    return d.side(3) * 7 // 8


def augmentation(d):
    crop = v2.RandomCrop(d.side(3), padding=4)
    return v2.Compose([crop, v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32, scale=True)])


def ragged_images(d):
    return ([x[:, i % 3 :, i % 2 :] for i, x in enumerate(d.samples())], d.pick(4, 32))


def anchors(d):
    x = d.fit((1, 12, 4, 4), (-1, 12, 100, 152))
    return x, len(x), 3, 4, *x.shape[2:]


CASES = [
    layout(functional.hflip, image),
    layout(functional.vflip, lambda d: (d.pixels(),)),
    layout(functional.crop, lambda d: (d.chw(), -2, 3, d.side(3), d.side(3))),
    layout(functional.center_crop, lambda d: (d.chw(), crop_size(d))),
    layout(functional.pad, lambda d: (d.chw(), 2), padding_mode="symmetric"),
    layout(functional.ten_crop, lambda d: (d.chw(), d.side(3) // 2)),
    mixed(functional.to_tensor, lambda d: (d.photo(),)),
    mixed(functional.normalize, lambda d: (d.pixels(), [0.5, 0.4, 0.3], [0.2, 0.3, 0.4])),
    layout(v1.RandomHorizontalFlip(1), lambda d: (d.pixels(),)),
    layout(New(lambda d: v1.RandomCrop(d.side(3), 4, padding_mode="reflect")), image),
    layout(v1.RandomErasing(1), lambda d: (d.pixels(),)),
    layout(v1.Pad(2, padding_mode="edge"), image),
    layout(v2.functional.horizontal_flip, lambda d: (video(d),)),
    layout(v2.functional.permute_channels, lambda d: (d.chw(), [2, 1, 0])),
    layout(v2.functional.to_image, lambda d: (d.photo(),)),
    layout(v2.functional.grayscale_to_rgb, lambda d: (d.chw(1),)),
    layout(v2.functional.rotate, lambda d: (d.chw(), 90), expand=True),
    layout(v2.RandomHorizontalFlip(1), segmented),
    mixed(v2.RandomVerticalFlip(1), detected),
    layout(New(lambda d: v2.RandomCrop(d.side(3), padding=4)), segmented),
    layout(New(lambda d: v2.CenterCrop(crop_size(d))), segmented),
    layout(New(lambda d: v2.FiveCrop(d.side(3) // 2)), image),
    layout(v2.Pad(2, fill={tv_tensors.Image: 0, tv_tensors.Mask: 255}), segmented),
    layout(v2.RandomChannelPermutation(), image),
    layout(New(lambda d: v2.UniformTemporalSubsample(len(video(d)) // 2)), lambda d: (video(d),)),
    mixed(v2.CutMix(num_classes=10), lambda d: (x := d.pixels(), d.integers(len(x), below=10))),
    mixed(New(augmentation), segmented),
    layout(utils.make_grid, lambda d: (d.samples(),)),
    layout(shufflenetv2.channel_shuffle, lambda d: (d.nchw(), 2)),
    layout(swin_transformer._patch_merging_pad, lambda d: (d.nhwc(),)),
    layout(maxvit.WindowPartition(), lambda d: (d.nchw(), d.pick(2, 7))),
    layout(
        maxvit.WindowDepartition(),
        lambda d: (d.fit((1, 4, 4, 16), (-1, 16, 49, 128)), *d.pick((2, 2, 2), (7, 4, 4))),
    ),
    layout(rpn.permute_and_flatten, anchors),
    layout(transform.GeneralizedRCNNTransform(800, 1333, [0], [1]).batch_images, ragged_images),
]
