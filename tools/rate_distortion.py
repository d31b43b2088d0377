#!/usr/bin/env python3
"""Plot PSNR against bits per value for cubelet, SPERR, SZ3 and ZFP.

    tools/rate_distortion.py -o plot.png VOLUME.h5[:/DATASET]...

Needs numpy, h5py, hdf5plugin and matplotlib. Each volume is a 3D dataset of floats with no
missing values; without a name, it is the file's largest. Every compressor is given the same
absolute error bounds. Only the payload counts, and the others get the volume as one chunk.
"""

import argparse
import io
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

Volume = NDArray[np.floating[Any]]
# From a volume and an absolute bound, to the compressed bytes and what they decode to.
Compressor = Callable[[Volume, float], tuple[int, Volume]]
Curve = list[tuple[float, float]]

FRACTIONS_OF_RANGE = (3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4)
MARKERS = "os^D"


def load(source: str) -> Volume:
    path, _, name = source.partition(":/")
    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        found = [file[each] for each in names if name in ("", each)]
        found = [d for d in found if getattr(d, "ndim", 0) == 3 and d.dtype.kind == "f"]
        if not found:
            raise ValueError("there is no such 3D dataset of floats")
        dataset = max(found, key=lambda d: int(d.size))
        values: Volume = dataset[...].astype(np.promote_types(dataset.dtype, np.float32))
        fills = dataset.attrs.get("_FillValue", [])
    if not np.isfinite(values).all() or np.isin(values, fills).any():
        raise ValueError("it has missing values, which not every compressor can keep")
    if values.min() == values.max():
        raise ValueError("it is constant, and so has no PSNR")
    return values


def through_filter(settings: Callable[[float], Mapping[str, Any]]) -> Compressor:
    def compress(values: Volume, bound: float) -> tuple[int, Volume]:
        memory = io.BytesIO()
        with h5py.File(memory, "w") as file:
            file.create_dataset("data", data=values, chunks=values.shape, **settings(bound))
        with h5py.File(memory) as file:
            return file["data"].id.get_storage_size(), file["data"][...]

    return compress


def through_program(program: str) -> Compressor:
    def compress(values: Volume, bound: float) -> tuple[int, Volume]:
        with tempfile.TemporaryDirectory() as folder:
            plain, small, back = (f"{folder}/{name}.h5" for name in ("plain", "small", "back"))
            with h5py.File(plain, "w") as file:
                file["data"] = values
            for command in (
                ["compress", plain, "-o", small, "--abs", repr(bound)],
                ["decompress", small, "-o", back],
            ):
                subprocess.run([program, *command, "-q"], check=True, stdout=subprocess.DEVNULL)
            with h5py.File(small) as packed, h5py.File(back) as whole:
                return packed["data"].id.get_storage_size(), whole["data"][...]

    return compress


def measure(values: Volume, compress: Compressor) -> Curve:
    span = float(values.max()) - float(values.min())
    curve = []
    for fraction in FRACTIONS_OF_RANGE:
        size, decoded = compress(values, fraction * span)
        error = float(np.mean(np.square((decoded.astype(np.float64) - values) / span)))
        curve.append((8 * size / values.size, -10 * math.log10(error) if error else math.inf))
    return curve


def plot(curves: dict[str, dict[str, Curve]], output: Path) -> None:
    columns = min(3, len(curves))
    rows = math.ceil(len(curves) / columns)
    figure = Figure(figsize=(4 * columns, 3.2 * rows), layout="constrained")
    for place, (volume, by_compressor) in enumerate(curves.items(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        for marker, (name, curve) in zip(MARKERS, by_compressor.items(), strict=True):
            axes.plot(*zip(*curve, strict=True), marker=marker, markersize=4, label=name)
        axes.set(title=volume, xlabel="bits per value", ylabel="PSNR (dB)", xscale="log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.savefig(output, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("volumes", nargs="+", metavar="VOLUME")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--program", default=str(Path(__file__).parents[1] / "build" / "cubelet"))
    args = parser.parse_args()
    compressors = {
        "cubelet": through_program(args.program),
        "SPERR": through_filter(lambda bound: hdf5plugin.Sperr(absolute=bound, swap=True)),
        "SZ3": through_filter(lambda bound: hdf5plugin.SZ3(absolute=bound)),
        "ZFP": through_filter(lambda bound: hdf5plugin.Zfp(accuracy=bound)),
    }

    curves = {}
    print("volume\tcompressor\tbits_per_value\tpsnr")
    for source in args.volumes:
        path, separator, dataset = source.partition(":/")
        title = Path(path).stem + separator + dataset
        try:
            values = load(source)
            curves[title] = {name: measure(values, each) for name, each in compressors.items()}
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            sys.exit(f"{source}: {error}")
        for name, curve in curves[title].items():
            for bits, psnr in curve:
                print(f"{title}\t{name}\t{bits:.4f}\t{psnr:.2f}")
    plot(curves, args.output)


if __name__ == "__main__":
    main()
