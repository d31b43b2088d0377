"""The command, Dask, Python, C, the filter and Zarr give the same values, or the same refusal."""

import ctypes
import os
import pathlib
import re

import h5py
import numpy as np
import pytest
import zarr
from helpers import field, read, write

import cubelet

pytestmark = pytest.mark.filterwarnings("ignore::cubelet.CubeletWarning")

SHAPE = (24, 40, 56)
KINDS = ["lossless", "abs", "rel", "pointwise", "psnr", "ratio"]
BUILT = pathlib.Path(__file__).parents[2] / "build/lib/api/libcubelet.so"


class Settings(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int),
        ("value", ctypes.c_double),
        ("fast", ctypes.c_int),
        ("fill_count", ctypes.c_int),
        ("fill_bits", ctypes.c_uint64 * 8),
    )


def by_command(values, bound, compress=cubelet.compress, **attributes):
    write("in.h5", values)
    with h5py.File("in.h5", "a") as file:
        file["data"].attrs.update(attributes)
    compress("in.h5", "out.h5", force=True, dataset="data", **bound)
    return read("out.h5")


def by_dask(values, bound):
    return by_command(values, bound, cubelet.dask.compress)


def by_python(values, bound):
    return cubelet.decode(cubelet.encode(values, **bound))


def by_c(values, bound):
    library = ctypes.CDLL(os.environ.get("CUBELET_LIBRARY", BUILT))
    library.cubelet_last_message.restype = ctypes.c_char_p
    ((kind, value),) = bound.items()
    context, data, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t()
    assert library.cubelet_open(None, 0, ctypes.c_uint64(0), ctypes.byref(context)) == 0
    status = library.cubelet_encode(
        context,
        ctypes.c_void_p(values.ctypes.data),
        {"int16": 2, "float32": 9}[values.dtype.name],
        (ctypes.c_uint64 * 3)(*values.shape),
        ctypes.byref(Settings(KINDS.index(kind), value)),
        ctypes.byref(data),
        ctypes.byref(size),
        None,
    )
    library.cubelet_close(context)
    if status != 0:
        raise cubelet.ArgumentError(library.cubelet_last_message().decode())
    encoded = ctypes.string_at(data, size.value)
    library.cubelet_free(data)
    return cubelet.decode(encoded)


def by_filter(values, bound):
    write("filtered.h5", values, chunks=values.shape, **cubelet.hdf5_filter(**bound))
    with h5py.File("filtered.h5") as file:
        return file["data"][()]


def by_zarr(values, bound):
    codec = cubelet.zarr.Codec(**bound)
    array = zarr.create_array({}, data=values, chunks=values.shape, serializer=codec)
    return array[...]


def ways_for(bound):
    """A chunk is coded alone, and so takes no bound from the range."""
    by_chunk = [by_filter, by_zarr] if bound.keys() <= {"abs", "pointwise"} else []
    return [by_dask, by_python, by_c, *by_chunk]


def with_patch(value, dtype="f4"):
    values = field(SHAPE, dtype)
    values[5:9, 10:30, 20:40] = value
    return values


INPUTS = {
    "sentinel": with_patch(-9999),
    "sentinel among integers": with_patch(-9999, "i2"),
    "huge sentinel": with_patch(1e20),
    "nan": with_patch(np.nan),
    "labels": (field(SHAPE) // 9 * 3).astype("i2"),
    "plateau": np.minimum(field(SHAPE), 90),
    "levels": field(SHAPE) * np.geomspace(1, 1e-5, 24, dtype="f4")[:, None, None],
    "zeros": np.maximum(field(SHAPE) - 70, 0),
}


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("bound", [{"abs": 2}, {"rel": 1e-3}, {"pointwise": 0.01}, {"psnr": 50}])
def test_the_same_values_come_back(name, bound):
    plain = by_command(INPUTS[name], bound)
    with_extremes = by_command(INPUTS[name], bound, actual_range=[0, 0])
    for way in ways_for(bound):
        expected = with_extremes if way in (by_filter, by_zarr) else plain
        assert way(INPUTS[name], bound).tobytes() == expected.tobytes(), way.__name__


def test_a_sentinel_sets_no_range():
    values = INPUTS["sentinel"]
    assert np.abs(by_c(values, {"rel": 1e-3}) - values).max() < 0.1


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(
    ("bound", "need"),
    [
        ({"abs": -1}, "a bound of 0 or more"),
        ({"abs": np.inf}, "a finite number"),
        ({"abs": np.nan}, "a finite number"),
        ({"rel": 1}, "a fraction below 1"),
        ({"pointwise": 2}, "a fraction below 1"),
        ({"psnr": 0}, "a number of decibels above 0"),
        ({"ratio": 0.5}, "a ratio of 1 or more"),
    ],
)
def test_a_bad_bound_gets_the_same_refusal(bound, need):
    for way in [by_command, *ways_for(bound)]:
        with pytest.raises(cubelet.Error, match=re.escape(need)):
            way(INPUTS["zeros"], bound)
