"""Random crops, mirrors and normalising in a DataLoader's workers, in one pass for each batch."""

import random

import photos
import torch
from torch.utils.data import DataLoader, get_worker_info

import restride as rs

CROP = 192
MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


@rs.fuse
def augment(images, crop):
    """From a list of (height, width, channel) bytes to a batch of floats with channels first."""
    crops = []
    for image in images:
        top, left = (random.randrange(length - crop + 1) for length in image.shape[:2])
        part = image[top : top + crop, left : left + crop]
        crops.append(part.flip(1) if random.random() < 0.5 else part)
    return ((torch.stack(crops).float() / 255 - MEAN) / STD).permute(0, 3, 1, 2)


class Collate:
    def __init__(self, crop):
        self.crop = crop

    def __call__(self, images):
        batch = torch.empty(0)
        if (
            get_worker_info()
        ):  # the batch goes to the main process in shared memory, so make it there
            batch = torch.empty(0).set_(
                torch.UntypedStorage._new_shared(len(images) * 12 * self.crop**2)
            )
        return augment(images, self.crop, out=batch.resize_(len(images), 3, self.crop, self.crop))


def main():
    with photos.paths() as paths:
        images = [torch.from_numpy(photos.decode(path)) for path in paths]
    loader = DataLoader(images, 16, shuffle=True, num_workers=2, collate_fn=Collate(CROP))
    shapes = [tuple(batch.shape) for batch in loader]
    print(f"{len(images)} images in {len(shapes)} batches, the first of shape {shapes[0]}")


if __name__ == "__main__":
    main()
