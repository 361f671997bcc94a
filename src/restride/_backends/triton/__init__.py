"""Running plans through Triton.

`pieces` restates a plan in bytes, `tiling` lays each piece over a grid of tiles, and `launches`
groups them into calls of `kernels`. `driver` compiles or interprets those, and `stages` runs a
whole schedule on a `device`. Only `kernels` and `driver` need Triton.
"""
