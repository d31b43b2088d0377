"""--portable: files that programs read as they come."""

import os
import subprocess

import h5py
import netCDF4
import numpy as np
import pytest
from support import cubelet, datasets, field, filters, read, reports, worst_error, write

SHAPE = (20, 36, 50)


def portable(values: np.ndarray, options: str) -> np.ndarray:
    write("run.h5", values)
    cubelet(f"compress run.h5 -f -o packed.h5 --portable --verify {options}")
    with h5py.File("packed.h5") as file:
        assert [number for number, *_ in filters(file["data"])] == [2, 1]
    return read("packed.h5")


def without_plugin(*words: str) -> str:
    environment = os.environ | {"HDF5_PLUGIN_PRELOAD": "::", "HDF5_PLUGIN_PATH": "none"}
    return subprocess.check_output(words, env=environment, text=True)


@pytest.mark.parametrize("dtype", ["f2", ">f4", "f8", "i1", ">u2", "i4", "u8"])
def test_values_lie_on_a_power_of_two_within_the_bound_and_the_range(dtype: str) -> None:
    values = field(SHAPE, dtype)
    back = portable(values, "-d /data=abs:3 --bound-only" if "f" not in dtype else "--abs 3")
    assert back.dtype == values.dtype and 0 < worst_error(back, values) <= 2
    assert (back % 4 == 0).mean() > 0.8


def test_the_ends_of_a_type_do_not_wrap() -> None:
    values = (2**63 - 1 - field(SHAPE, "i8") % 90) * np.where(np.arange(50) < 25, 1, -1)
    assert 0 < worst_error(portable(values, "-d /data=abs:40 --bound-only"), values) <= 40
    huge = (field(SHAPE, "f8") / 112 * np.finfo("f4").max).astype("f4")
    assert worst_error(portable(huge, "--abs 5e37 --bound-only"), huge) <= 5e37


def test_the_other_kinds_of_bound_hold() -> None:
    values = field(SHAPE) - np.float32(60)
    back = portable(values, "--pointwise 0.01")
    assert (abs(back - values) <= 0.01 * abs(values)).all() and worst_error(back, values) > 0
    assert np.array_equal(portable(values, "--lossless"), values)
    error = portable(values, "--psnr 50").astype("f8") - values
    psnr = 20 * np.log10(np.ptp(values) / np.sqrt((error**2).mean()))
    assert 50 <= psnr < 56.1 and datasets("info packed.h5")["/data"]["psnr"] == pytest.approx(psnr)
    portable(values, "--ratio 5")
    assert 5 <= values.nbytes / datasets("info packed.h5")["/data"]["stored_bytes"] < 7


def test_the_guards_act() -> None:
    values = field(SHAPE)
    values[3] *= 1e-4
    values[:, :5] = -9999
    values[5, 7, :3] = [np.nan, np.inf, -0.0]
    back = portable(values, "--abs 0.5")
    special = ~np.isfinite(values) | (values == -9999) | (values == 0)
    assert back[special].tobytes() == values[special].tobytes()
    assert worst_error(back[3, 5:], values[3, 5:]) <= 0.05 * np.ptp(values[3, 5:])
    assert 0.1 < worst_error(back[~special], values[~special]) <= 0.5


def test_the_mean_does_not_drift() -> None:
    values = np.random.default_rng(1).exponential(0.2, SHAPE).astype("f4")
    values[:, ::9] *= 100
    assert abs((portable(values, "--abs 0.5") - values).mean(dtype="f8")) <= 0.05


def test_the_record_is_held_to_and_counts_on_a_second_trip() -> None:
    values = field(SHAPE)
    portable(values, "--abs 0.25")
    for order in ("run.h5 packed.h5", "packed.h5 run.h5"):
        assert datasets(f"compare {order}")["/data"]["bound_holds"]
    cubelet("verify packed.h5")
    cubelet("compress packed.h5 --abs 0.3 -o again.h5 --verify")
    cubelet("decompress again.h5 -o back.h5")
    assert worst_error(read("back.h5"), values) <= 0.3
    assert "decompress" in cubelet("compress again.h5 --abs 1 --portable", status=1).stderr
    with h5py.File("run.h5", "r+") as file:
        file["data"][1, 2, 3] += 1
    assert "broken" in cubelet("compare run.h5 packed.h5", status=1).stderr


def test_threads_change_no_byte_and_a_dry_run_tells_the_size() -> None:
    write("run.h5", np.tile(field((30, 64, 64)), (6, 3, 2)))
    sizes = set()
    for options in ("--threads 1 -o 1.h5", "--threads 3 -o 3.h5", "--dry-run"):
        sizes.add(
            reports(f"compress run.h5 --abs 0.5 --portable {options}")[0]["datasets"][0][
                "stored_bytes"
            ]
        )
    with open("1.h5", "rb") as one, open("3.h5", "rb") as three:
        assert one.read() == three.read() and len(sizes) == 1


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_ncdump_and_h5dump_read_it_without_the_plugin(kind: str) -> None:
    values = field(SHAPE)
    with netCDF4.Dataset("run.nc", "w", format=kind) as file:
        for name, length in zip("tyx", (None, *SHAPE[1:]), strict=True):
            file.createDimension(name, length)
        file.createVariable("T", "f4", ("t", "y", "x"), fill_value=60)[:] = values
    cubelet("compress run.nc --abs 0.5 --portable --remove")
    text = without_plugin("ncdump", "-p", "9", "-v", "T", "run.cbl.nc").split("T =")[-1]
    dumped = np.array(text.strip(" ;}\n").split(","), "f4").reshape(SHAPE)
    assert 0 < worst_error(dumped, values) <= 0.5
    without_plugin("h5dump", "-d", "T", "-b", "LE", "-o", "dumped.raw", "run.cbl.nc")
    assert np.array_equal(np.fromfile("dumped.raw", "f4").reshape(SHAPE), dumped)
    cubelet("decompress run.cbl.nc")
    with netCDF4.Dataset("run.nc") as file:
        assert file.data_model == kind and np.array_equal(file["T"][:], dumped)
