"""A collate_fn for torch's DataLoader that permutes, flips, pads and stacks in one pass.

python examples/dataloader_collate.py [FOLDER]
"""

import photos
import torch
from torch.nn.functional import pad
from torch.utils.data import DataLoader, Dataset

import restride as rs

BORDER = 4


class Photos(Dataset):
    def __init__(self, paths):
        self.paths = paths

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, i):
        return torch.from_numpy(photos.decode(self.paths[i])), i


def prepare(image):
    return pad(image.permute(2, 0, 1).flip(2), [BORDER] * 4).unsqueeze(0)


def collate(samples):
    images, labels = zip(*samples, strict=True)
    side = photos.SIZE + 2 * BORDER
    with rs.ConcatBuffer(len(images), (1, 3, side, side), torch.uint8, transform=prepare) as buffer:
        for i, image in enumerate(images):
            buffer.put(i, image)
        return buffer.result(), torch.tensor(labels)


if __name__ == "__main__":
    with photos.paths() as paths:
        data = Photos(paths)
        for batch, labels in DataLoader(data, batch_size=12, num_workers=2, collate_fn=collate):
            torch.testing.assert_close(batch, torch.cat([prepare(data[i][0]) for i in labels]))
            print("assembled", tuple(batch.shape), batch.dtype)
