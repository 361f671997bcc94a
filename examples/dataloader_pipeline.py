"""Random crops, mirrors and normalising for a DataLoader with workers.

A worker sends each batch through new shared memory, which costs more than making the batch. So the
workers send bytes, and the main process makes the floats, which are four times as large.
"""

import random
from functools import partial

import photos
import torch
from torch.utils.data import DataLoader

import restride as rs

MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


@rs.fuse
def collate(images, side):
    """From a list of (height, width, channel) bytes to one batch of crops."""
    crops = []
    for image in images:
        top = random.randrange(image.shape[0] - side + 1)
        left = random.randrange(image.shape[1] - side + 1)
        crop = image[top : top + side, left : left + side]
        crops.append(crop.flip(1) if random.random() < 0.5 else crop)
    return torch.stack(crops)


@rs.fuse
def normalise(crops):
    """To floats, with channels first."""
    return ((crops.float() / 255 - MEAN) / STD).permute(0, 3, 1, 2)


def main():
    with photos.paths() as paths:
        images = [torch.from_numpy(photos.decode(path)) for path in paths]
    loader = DataLoader(images, 16, True, num_workers=2, collate_fn=partial(collate, side=192))
    for batch in map(normalise, loader):
        print("made", tuple(batch.shape), batch.dtype)


if __name__ == "__main__":
    main()
