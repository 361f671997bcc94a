"""Five everyday jobs, each checked against NumPy and timed beside it."""

import timeit

import numpy as np

import restride as rs


def batch_to_space(x):
    woven = x.reshape(2, 2, -1, *x.shape[1:]).transpose(2, 3, 0, 4, 1, 5)
    return woven.reshape(-1, 2 * x.shape[1], 2 * x.shape[2], x.shape[3])[:, 1:-1, 1:]


def mirror_bgr_to_chw(frames):
    return frames[:, :, ::-1, ::-1].transpose(0, 3, 1, 2)


def shifted_windows(x):
    y = np.roll(np.pad(x, ((0, 0), (0, 3), (0, 3), (0, 0))), (-3, -3), (1, 2))
    return y.reshape(len(x), 9, 7, 9, 7, -1).swapaxes(2, 3).reshape(-1, 49, x.shape[-1])


def classify(images):
    mean, std = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
    crops = images[:, 16:240, 16:240].astype(np.float32)
    return ((crops / 255 - mean) / std).transpose(0, 3, 1, 2)


JOBS = [
    ("crop, normalise, CHW", classify, (64, 256, 256, 3), np.uint8),
    ("cropped batch_to_space", batch_to_space, (32, 360, 640, 3), np.uint8),
    ("mirror, BGR to RGB, CHW", mirror_bgr_to_chw, (4, 1080, 1920, 3), np.uint8),
    ("Swin's shifted windows", shifted_windows, (32, 60, 60, 96), np.float32),
    ("transpose a weight", np.transpose, (11008, 4096), np.float16),
]


def milliseconds(function, x):
    return 1000 * min(timeit.repeat(lambda: np.ascontiguousarray(function(x)), number=1, repeat=3))


def main():
    print(f"{'':26}{'MiB':>5}{'NumPy':>11}{'restride':>11}")
    for name, function, shape, dtype in JOBS:
        x = np.random.default_rng(0).integers(0, 256, shape, np.uint8).astype(dtype)
        fused = rs.fuse(function)  # the NumPy code above, unchanged, in one pass
        np.testing.assert_array_equal(fused(x), function(x))
        theirs, ours = milliseconds(function, x), milliseconds(fused, x)
        print(f"{name:26}{x.nbytes >> 20:5}{theirs:8.1f} ms{ours:8.1f} ms{theirs / ours:7.1f}x")


if __name__ == "__main__":
    main()
