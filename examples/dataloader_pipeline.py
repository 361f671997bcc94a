"""Random crops, mirrors and normalising in a DataLoader's workers, in one pass for each batch."""

import random
from functools import partial

import photos
import torch
from torch.utils.data import DataLoader

import restride as rs

MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


@rs.fuse
def augment(images, side):
    """From a list of (height, width, channel) bytes to a batch of floats with channels first."""
    crops = []
    for image in images:
        top = random.randrange(image.shape[0] - side + 1)
        left = random.randrange(image.shape[1] - side + 1)
        crop = image[top : top + side, left : left + side]
        crops.append(crop.flip(1) if random.random() < 0.5 else crop)
    return ((torch.stack(crops).float() / 255 - MEAN) / STD).permute(0, 3, 1, 2)


def collate(images, side):
    """A worker sends its batch through shared memory, so the pass writes it straight there. This is
    how torch's own `default_collate` gets that memory."""
    shape = torch.Size([len(images), 3, side, side])
    memory = torch.UntypedStorage._new_shared(shape.numel() * torch.float32.itemsize)
    return augment(images, side, out=torch.empty(0).set_(memory, 0, shape))


def main():
    with photos.paths() as paths:
        images = [torch.from_numpy(photos.decode(path)) for path in paths]
    collate_fn = partial(collate, side=192)
    for batch in DataLoader(images, 16, shuffle=True, num_workers=2, collate_fn=collate_fn):
        print("made", tuple(batch.shape), batch.dtype)


if __name__ == "__main__":
    main()
