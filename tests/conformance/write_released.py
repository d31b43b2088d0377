#!/usr/bin/env python3
"""Writes a version's released/ with the build that settled it. It is a record, not a build step.

    write_released.py BUILD_FOLDER NEW_FOLDER

digests.json holds the SHA-256 of each array as that release decoded it.
"""

import ctypes
import hashlib
import json
import pathlib
import subprocess
import sys
import tempfile
from typing import Any

import h5py
import netCDF4
import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]
TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
KINDS = ["lossless", "abs", "rel", "pointwise", "psnr", "ratio"]
SHAPE = (12, 20, 36)


class Settings(ctypes.Structure):
    _fields_ = [
        ("kind", ctypes.c_int),
        ("value", ctypes.c_double),
        ("fast", ctypes.c_int),
        ("fill_count", ctypes.c_int),
        ("fill_bits", ctypes.c_uint64 * 8),
    ]


def waves(shape: tuple[int, ...], dtype: str) -> Values:
    phase = sum(axis * (0.07 + 0.02 * i) for i, axis in enumerate(np.indices(shape, sparse=True)))
    return np.asarray(60 + 49 * np.sin(phase)).astype(dtype)


def write_bounds(path: pathlib.Path) -> str:
    with h5py.File(path, "w") as file:
        for kind, dtype in zip(KINDS, ["u1", "f4", ">f8", "f4", "i4", "f4"], strict=True):
            file[kind] = waves(SHAPE, dtype)
    values = ["", ":0.05", ":1e-3", ":0.01", ":45", ":20"]
    return " ".join(f"-d /{kind}={kind}{value}" for kind, value in zip(KINDS, values, strict=True))


def write_layouts(path: pathlib.Path) -> str:
    with h5py.File(path, "w", userblock_size=512, libver=("v110", "v110")) as file:
        file["group/series"] = waves((3, 10, 12, 14), "f4")
        file["group/vectors"] = waves((10, 12, 14, 3), "f2")
        file["folded"] = waves((2, 3, 9, 10, 11), ">i2")
        file["image"] = waves((70, 80), "f8")
        holes = file.create_dataset(
            "holes", (256, 256, 130), "f4", chunks=(8, 16, 16), compression="gzip", fillvalue=-1
        )
        holes[:8, :16, :16] = waves((8, 16, 16), "f4")
        holes[0, 0, :2] = np.nan, np.inf
    names = ["group/series", "group/vectors", "folded", "image", "holes"]
    return " ".join(f"-d /{name}=abs:1" for name in names)


def write_netcdf(path: pathlib.Path) -> str:
    with netCDF4.Dataset(path, "w") as file:
        axes = [file.createDimension(name, n).name for name, n in zip("zyx", SHAPE, strict=True)]
        file.createVariable("x", "f8", "x")[:] = np.arange(SHAPE[2])
        gappy = file.createVariable("gappy", "f4", axes, fill_value=1e20)
        gappy[:] = np.ma.masked_greater(waves(SHAPE, "f4"), 100)
        packed = file.createVariable("packed", "i2", axes)
        packed.scale_factor = 0.01
        packed[:] = waves(SHAPE, "f4")
    return "--abs 0.25 --brick 8x16x32"


def digest(values: Values) -> str:
    return hashlib.sha256(values.tobytes()).hexdigest()


def write_files(
    program: pathlib.Path, work: pathlib.Path, folder: pathlib.Path
) -> dict[str, dict[str, str]]:
    digests = {}
    writers = {"bounds.h5": write_bounds, "layouts.h5": write_layouts, "netcdf.nc": write_netcdf}
    for name, write in writers.items():
        options = write(work / name).split()
        packed, back = folder / name, work / "back.h5"
        subprocess.run([program, "compress", work / name, "-fo", packed, *options], check=True)
        subprocess.run([program, "decompress", packed, "-fo", back], check=True)
        with h5py.File(back) as file:
            paths: list[str] = []
            file.visit(paths.append)
            digests[name] = {
                path: digest(file[path][()]) for path in paths if hasattr(file[path], "shape")
            }
    return digests


def write_encoded(library: ctypes.CDLL, folder: pathlib.Path) -> dict[str, str]:
    def call(name: str, *arguments: Any) -> None:
        if getattr(library, "cubelet_" + name)(*arguments) != 0:
            raise RuntimeError(f"cubelet_{name} failed")

    context, data, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t()
    call("open", b"cpu", 1, ctypes.c_uint64(0), ctypes.byref(context))
    digests = {}
    for dtype, shape, kind, value in [
        ("u1", SHAPE, "lossless", 0),
        ("f4", (260, 130, 130), "abs", 8),  # of several bricks
        ("f8", SHAPE, "rel", 1e-4),
        ("f2", SHAPE, "pointwise", 0.01),
        ("i8", SHAPE, "psnr", 45),
        ("i2", (1, 70, 80), "ratio", 10),
    ]:
        values = waves(shape, dtype)
        settings = ctypes.byref(Settings(KINDS.index(kind), value))
        place = ctypes.c_void_p(values.ctypes.data)
        volume = place, TYPES.index(dtype), (ctypes.c_uint64 * 3)(*shape)
        call("encode", context, *volume, settings, ctypes.byref(data), ctypes.byref(size), None)
        call("decode", context, data, size, place, ctypes.c_size_t(values.nbytes), None)
        (folder / f"{kind}.cblv").write_bytes(ctypes.string_at(data, size.value))
        digests[f"{kind}.cblv"] = digest(values)
        library.cubelet_free(data)
    library.cubelet_close(context)
    return digests


def main() -> None:
    build, folder = (pathlib.Path(path).resolve() for path in sys.argv[1:])
    folder.mkdir()
    with tempfile.TemporaryDirectory() as work:
        files = write_files(build / "cubelet", pathlib.Path(work), folder)
    encoded = write_encoded(ctypes.CDLL(str(build / "lib/api/libcubelet.so")), folder)
    text = json.dumps({"files": files, "encoded": encoded}, indent=2)
    (folder / "digests.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
