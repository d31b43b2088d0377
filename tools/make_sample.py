#!/usr/bin/env python3
"""Write a sample volume: a pressure wave that echoes in a box, with a solid sphere inside."""

import argparse
import itertools
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

FILL = np.float32(-9999)
WAVELENGTH = 0.2


def pressure(shape: tuple[int, int, int]) -> NDArray[np.float32]:
    """A Ricker pulse from one source and from its mirror images in the walls."""
    size = np.array(shape) / max(shape)
    axes = (np.linspace(0, side, count) for side, count in zip(size, shape, strict=True))
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    source = size * (0.4, 0.35, 0.3)
    images = [(at, -at, 2 * side - at) for at, side in zip(source, size, strict=True)]

    field = np.zeros(shape)
    for image in itertools.product(*images):
        distance = np.linalg.norm(points - image, axis=-1)
        phase = (np.pi * (distance - 0.55) / WAVELENGTH) ** 2
        echoes = np.count_nonzero(source != image)
        field += 0.6**echoes * (1 - 2 * phase) * np.exp(-phase) / (distance + 0.05)

    solid = np.linalg.norm(points - size * (0.5, 0.5, 0.5), axis=-1) < 0.08
    return np.where(solid, FILL, 100 * field).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--shape", type=int, nargs=3, default=(64, 64, 96), metavar=("Z", "Y", "X"))
    args = parser.parse_args()
    with h5py.File(args.output, "w") as file:
        dataset = file.create_dataset("pressure", data=pressure(args.shape), track_times=False)
        dataset.attrs["units"] = "Pa"
        dataset.attrs["_FillValue"] = FILL


if __name__ == "__main__":
    main()
