"""Other programs read and edit compressed files through the plugin."""

import ctypes
import os
import subprocess
import sys

import h5py
import netCDF4
import numpy as np
import pytest
from support import (
    FILTER,
    PLUGIN_PATH,
    cubelet,
    datasets,
    field,
    flip,
    needs_plugin,
    read,
    round_trip,
    write,
)

pytestmark = needs_plugin


def with_plugin(*command):
    return subprocess.check_output(command, env={**os.environ, "HDF5_PLUGIN_PATH": PLUGIN_PATH})


def test_plugin_links_no_libhdf5_and_exports_two_symbols():
    plugin = os.path.join(PLUGIN_PATH, "libh5cubelet.so")
    assert b"hdf5" not in subprocess.check_output(["ldd", plugin])
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", plugin], text=True).split()
    assert symbols[2::3] == ["H5PLget_plugin_info", "H5PLget_plugin_type"]


@pytest.mark.parametrize("shape", [(20, 33, 40), (20, 33, 40, 3), (6, 5, 20, 9, 30), (9000,)])
@pytest.mark.parametrize("dtype", ["<f4", ">i2"])
def test_h5py_reads_what_decompress_writes(shape, dtype):
    write("run.h5", field(shape, dtype))
    for brick in ("", "--brick 8x16x32"):
        round_trip(f"--abs 1 -d data {brick}")
        assert np.array_equal(read("packed.h5"), read("back.h5"))


def test_h5dump_reads_what_decompress_writes(volume):
    round_trip("--abs 1")
    with_plugin("h5dump", "-d", "data", "-b", "LE", "-o", "dump.bin", "packed.h5")
    assert np.array_equal(np.fromfile("dump.bin", "<f4"), read("back.h5").ravel())


def test_netcdf4_and_xarray_read_what_decompress_writes():
    with netCDF4.Dataset("run.h5", "w") as file:
        axes = [file.createDimension(*axis).name for axis in (("t", None), ("y", 33), ("x", 40))]
        file.createVariable("T", "f4", axes)[:] = field((20, 33, 40))
    assert round_trip("--abs 1")["/T"]["action"] == "compressed"
    script = """
import netCDF4, numpy, xarray
numpy.save("netcdf.npy", netCDF4.Dataset("packed.h5")["T"][:].filled())
numpy.save("xarray.npy", xarray.open_dataset("packed.h5", engine="netcdf4")["T"].values)
"""
    with_plugin(sys.executable, "-c", script)
    for name in ("netcdf.npy", "xarray.npy"):
        assert np.array_equal(np.load(name), read("back.h5", "T"))


@pytest.mark.parametrize("shape", [(20, 33, 40), (6, 5, 10, 12, 14)])
def test_edits_and_appends_are_stored_exactly(shape):
    write("run.h5", field(shape), maxshape=(None,) * len(shape), fillvalue=-1)
    round_trip("--abs 1 -d data" + (" --brick 16x16x16" if len(shape) == 3 else ""))
    expected = np.pad(read("back.h5"), [(0, 3)] * len(shape), constant_values=-1)
    expected[-1, :2] = expected[0, 0] = np.float32(np.pi)
    with h5py.File("packed.h5", "a") as file:
        file["data"].resize(expected.shape)
        file["data"][-1, :2] = file["data"][0, 0] = np.pi
    assert np.array_equal(read("packed.h5"), expected)
    assert "unsealed" in cubelet("verify packed.h5").stdout
    cubelet("decompress packed.h5 -o edited.h5")
    assert np.array_equal(read("edited.h5"), expected)


def test_h5repack_can_rechunk_and_can_remove_the_filter(volume):
    round_trip("--abs 1")
    with_plugin("h5repack", "-l", "data:CHUNK=7x36x9", "packed.h5", "rechunked.h5")
    with_plugin("h5repack", "-f", "NONE", "packed.h5", "plain.h5")
    cubelet("decompress rechunked.h5 -o again.h5")
    for name in ("rechunked.h5", "plain.h5", "again.h5"):
        assert np.array_equal(read(name), read("back.h5"))


def test_dataset_that_another_program_gave_the_filter_decompresses():
    values = field((5, 6, 7, 8))
    with h5py.File("run.cbl.h5", "w") as file:
        data = file.create_dataset(
            "data", values.shape, "f4", chunks=(2, 4, 3, 8), compression=FILTER
        )
        data[2:] = values[2:]
        data[:2, 4:] = values[:2, 4:]
        data[:2, :4, 3:] = values[:2, :4, 3:]
        data.id.write_direct_chunk((0, 0, 0, 0), values[:2, :4, :3].tobytes(), filter_mask=1)
    cubelet("decompress run.cbl.h5")
    assert np.array_equal(read("run.h5"), values)


def netcdf_file(**options):
    """Its edges cut the bricks, and its variable has a fill value."""
    values = field((20, 33, 40))
    values[:, :3] = -999
    with netCDF4.Dataset("run.h5", "w") as file:
        axes = [file.createDimension(*axis).name for axis in zip("tyx", values.shape, strict=True)]
        file.createVariable("data", "f4", axes, fill_value=-999, **options)[:] = values
    return values


def stored_bytes(path):
    return datasets(f"info {path}")["/data"]["stored_bytes"]


@pytest.mark.parametrize("program", ["h5repack", "nccopy"])
def test_h5repack_and_nccopy_write_to_a_bound(program):
    # nccopy 4.9.0 ignores -F for a variable that is deflated.
    deflated = {"compression": "zlib", "shuffle": True} if program == "h5repack" else {}
    values = netcdf_file(chunksizes=(16, 32, 32), **deflated)
    numbers = cubelet(f"filter-args --abs 0.5 --for {program}").stdout.strip()
    assert numbers in cubelet("filter-args --abs 0.5").stdout
    option = ("-f", f"/data:{numbers}") if program == "h5repack" else ("-F", f"data,{numbers}")
    with_plugin(program, *option, "run.h5", "small.h5")
    assert np.array_equal(read("small.h5") == -999, values == -999)
    compared = datasets("compare run.h5 small.h5")["/data"]
    assert 0 < compared["max_error"] <= compared["error_limit"] == 0.5
    cubelet("compress run.h5 --abs 0.5 --brick 16x32x32 -o packed.h5")
    assert stored_bytes("small.h5") <= 1.03 * stored_bytes("packed.h5")


@pytest.mark.parametrize(
    ("dtype", "fill", "option", "kept"),
    [
        ("i2", -32767, "", True),
        ("i2", -32768, "", True),
        ("i1", -127, "", True),
        ("u2", 65535, "", True),
        ("u1", 255, "--fill 255", True),
        ("i2", -999, "--fill -999", True),
        ("f4", -9.99, "--fill -9.99", True),
        ("i2", -999, "", False),
    ],
)
def test_fill_value_that_nccopy_hides_is_kept_or_compare_says_so(dtype, fill, option, kept):
    low, high = (-99, 99) if dtype == "f4" else (np.iinfo(dtype).min + 2, np.iinfo(dtype).max - 2)
    values = np.interp(field((20, 33, 40)), (10, 110), (low, high)).astype(dtype)
    # The guards would find a frequent one.
    values[np.random.default_rng(1).random(values.shape) < (0.1 if kept else 0.001)] = fill
    with netCDF4.Dataset("run.h5", "w") as file:
        axes = [file.createDimension(*axis).name for axis in zip("tyx", values.shape, strict=True)]
        file.createVariable("data", dtype, axes, fill_value=fill, chunksizes=values.shape)[:] = (
            values
        )
    numbers = cubelet(f"filter-args --abs 20 {option} --for nccopy").stdout.strip()
    with_plugin("nccopy", "-F", f"data,{numbers}", "run.h5", "small.h5")
    missing = np.array(fill, dtype)
    assert np.array_equal(read("small.h5") == missing, values == missing) == kept
    compared = datasets("compare run.h5 small.h5", status=0 if kept else 1)["/data"]
    assert 0 < compared["max_error"] <= 20
    assert (compared["missing_changed"] == 0) == kept


def test_filter_args_offers_only_what_a_chunk_can_hold():
    assert "coded alone" in cubelet("filter-args --rel 1e-3", status=2).stderr
    assert "no bound" in cubelet("filter-args", status=2).stderr


@pytest.mark.parametrize("brick", ["", "--brick 16x16x32"])
def test_a_plain_nccopy_stays_small(brick):
    netcdf_file()
    round_trip(f"--abs 0.5 {brick}")
    with_plugin("nccopy", "packed.h5", "copy.h5")
    assert np.array_equal(read("copy.h5"), read("back.h5"))
    assert stored_bytes("copy.h5") == stored_bytes("packed.h5")


def test_loss_through_the_filter_adds_to_the_recorded_one(volume):
    round_trip("--abs 0.25")
    numbers = cubelet("filter-args --abs 1 --for h5repack").stdout.strip()
    for source in ("packed.h5", "back.h5"):
        with_plugin("h5repack", "-f", f"/data:{numbers}", source, "again.h5")
        assert datasets("info again.h5")["/data"]["total_error_limit"] == pytest.approx(1.25)


def test_damaged_brick_is_an_error_in_h5py(volume):
    round_trip("--abs 0.1")
    with h5py.File("packed.h5") as file:
        offset = file["data"].id.get_chunk_info(0).byte_offset
    flip("packed.h5", offset + 100)
    with pytest.raises(OSError, match="filter"):
        read("packed.h5")


@needs_plugin
def test_edge_chunks_that_libhdf5_leaves_unfiltered_are_plain_values():
    values, settings = field((40, 36, 50)), h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_chunk((32, 32, 32))
    settings.set_filter(FILTER, 0, (0, 0, 1, *np.array([0.1]).view("u4").tolist()))
    library = ctypes.CDLL(h5py.h5p.__file__)
    assert library.H5Pset_chunk_opts(ctypes.c_int64(settings.id), 2) == 0
    with h5py.File("run.h5", "w", libver=("v110", "v110")) as file:
        space = h5py.h5s.create_simple(values.shape)
        made = h5py.h5d.create(file.id, b"data", h5py.h5t.IEEE_F32LE, space, settings)
        h5py.Dataset(made)[...] = values
    cubelet("verify run.h5")
    cubelet("info run.h5")
    cubelet("compress run.h5 --lossless -o packed.h5 --verify")
    cubelet("decompress packed.h5 -o back.h5")
    assert np.array_equal(read("back.h5"), read("run.h5"))
