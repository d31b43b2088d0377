"""Types, shapes, bounds and missing values, from file to file."""

import h5py
import netCDF4
import numpy as np
import pytest
from support import cubelet, datasets, field, read, round_trip, worst_error, write

TYPES = ["i1", "u1"] + [o + t for t in "i2 u2 i4 u4 i8 u8 f2 f4 f8".split() for o in "<>"]


@pytest.mark.parametrize("storage", [{}, {"chunks": (7, 9, 40), "compression": 1, "shuffle": True}])
def test_bound_holds_for_every_type_and_byte_order(storage):
    with h5py.File("run.h5", "w") as file:
        for dtype in TYPES:
            file.create_dataset(dtype, data=field((20, 33, 40), dtype), **storage)
    said = round_trip("--abs 2")
    for dtype in TYPES:
        assert said["/" + dtype]["action"] == "compressed"
        assert read("back.h5", dtype).dtype == np.dtype(dtype)
        assert 0 < worst_error(read("run.h5", dtype), read("back.h5", dtype)) <= 2
    assert all(one["bound_holds"] for one in datasets("compare run.h5 packed.h5").values())


@pytest.mark.parametrize(
    ("shape", "chunks"),
    [
        ((5000,), (300,)),
        ((70, 129), (16, 16)),
        ((1, 1, 1), (1, 1, 1)),
        ((129, 2, 31), (10, 1, 31)),
        ((64, 64, 1), (8, 64, 1)),
        ((20, 33, 40, 3), (4, 33, 10, 2)),
        ((3, 20, 33, 40), (2, 3, 33, 40)),
        ((30, 4, 33, 40), (1, 4, 33, 40)),
        ((5, 6, 7, 8, 9, 2), (2, 4, 7, 3, 9, 1)),
    ],
)
@pytest.mark.parametrize("brick", ["", "--brick 5x7x16"])
def test_bound_holds_for_any_rank_and_chunking(shape, chunks, brick):
    values = field(shape)
    with h5py.File("run.h5", "w") as file:
        file["flat"] = values
        file.create_dataset("zipped", data=values, chunks=chunks, compression=1)
        file.create_dataset("summed", data=values, chunks=chunks, fletcher32=True)
    said = round_trip(f"--abs 0.01 -d flat -d zipped -d summed {brick}")
    for name in ("flat", "zipped", "summed"):
        assert said["/" + name]["action"] == "compressed"
        assert worst_error(values, read("back.h5", name)) <= 0.01


def test_small_memory_cuts_chunks_and_still_gives_the_same_values():
    values = field((70, 160, 160))
    write("run.h5", values, chunks=(70, 160, 160), compression=1)
    round_trip("--abs 0.1 --brick 32x32x32 --memory 4M")
    cubelet("decompress packed.h5 -o tight.h5 --memory 4M")
    assert worst_error(values, read("back.h5")) <= 0.1
    assert np.array_equal(read("tight.h5"), read("back.h5"))


def test_each_kind_of_bound_is_met_recorded_and_checked(volume):
    span = float(volume.max()) - float(volume.min())

    def psnr(back):
        return 10 * np.log10(span**2 / np.mean((back - volume) ** 2))

    checks = {
        "--lossless": lambda back, _: back.tobytes() == volume.tobytes(),
        "--abs 0": lambda back, _: back.tobytes() == volume.tobytes(),
        "--rel 1e-3 --fast": lambda back, _: 0 < worst_error(volume, back) <= 1e-3 * span,
        "--pointwise 0.01": lambda back, _: (abs(back - volume) <= 0.01 * volume).all(),
        "--psnr 50": lambda back, _: 50 <= psnr(back) < 50.3,
        "--psnr 70": lambda back, _: 70 <= psnr(back) < 70.3,
        "--ratio 12": lambda _, said: 12 * 0.98 <= said["ratio"] <= 12 * 1.05,
    }
    for option, check in checks.items():
        said = round_trip(option + " -d data")["/data"]
        assert check(read("back.h5"), said), option
        assert datasets("info packed.h5")["/data"]["bound"]["kind"] == option.split()[0][2:]
        compared = datasets("compare run.h5 packed.h5")["/data"]
        assert compared["bound_holds"]
        assert compared["max_error"] == float(worst_error(volume, read("back.h5")))


@pytest.mark.parametrize("change", [0.5, np.nan])
def test_compare_fails_when_one_value_is_off(volume, change):
    round_trip("--abs 0.1")
    volume[3, 4, 5] += change
    write("run.h5", volume)
    assert "/data" in cubelet("compare run.h5 packed.h5", status=1).stderr


def test_compare_fails_for_another_shape_or_a_lost_dataset(volume):
    write("other.h5", volume[1:])
    assert "shape" in cubelet("compare run.h5 other.h5", status=1).stderr
    h5py.File("other.h5", "w").close()
    assert "no dataset /data" in cubelet("compare run.h5 other.h5", status=1).stderr


def test_missing_values_come_back_bit_for_bit_and_are_not_in_the_range():
    values = field((20, 33, 40))
    marks = np.array([np.nan, np.inf, -np.inf, -999, 1e20, -5e4, 7e8], "f4")
    values[3, 4, : len(marks)] = marks
    with h5py.File("run.h5", "w") as file:
        data = file.create_dataset("data", data=values, fillvalue=-5e4)
        data.attrs["_FillValue"] = np.float32(-999)
        data.attrs["missing_value"] = 1e20
    assert round_trip("--rel 1e-3 --fill 7e8")["/data"]["error_limit"] < 0.1
    assert read("back.h5")[3, 4, : len(marks)].tobytes() == marks.tobytes()
    cubelet("compare run.h5 packed.h5")


def test_a_lone_value_a_million_times_out_is_exact_and_sets_no_range():
    values = field((20, 33, 40), "u4")
    values[0, 0, 5] = 4294967295
    write("run.h5", values)
    round_trip("--rel 0.02")
    assert worst_error(values, read("back.h5")) <= 2


def test_netcdf_conventions_are_honoured():
    shape = (20, 33, 40)
    with netCDF4.Dataset("run.h5", "w") as file:
        axes = [file.createDimension(name, n).name for name, n in zip("zyx", shape, strict=True)]
        gappy = file.createVariable("gappy", "f4", axes, fill_value=False)
        gappy[:] = field(shape)
        gappy[0] = netCDF4.default_fillvals["f4"]
        gappy.coordinates = "height"
        file.createVariable("height", "f4", axes)[:] = field(shape)
        flags = file.createVariable("flags", "i2", axes)
        flags[:] = field(shape, "i2")
        flags.flag_masks = [1, 2]
        packed = file.createVariable("packed", "i2", axes)
        packed.scale_factor = 0.01
        packed[:] = field(shape)
    said = round_trip("--rel 0.05 -d /packed=abs:0.25")
    assert said["/gappy"]["error_limit"] < 5
    assert 1 < worst_error(read("run.h5", "packed"), read("back.h5", "packed")) <= 25
    for name in ("height", "flags"):
        assert np.array_equal(read("run.h5", name), read("back.h5", name))


def test_patterns_pick_datasets_and_give_bounds(volume):
    with h5py.File("run.h5", "a") as file:
        file["fields/T1"] = file["fields/p"] = volume
        file["image"] = field((200, 200))
        file["words"] = "text"

    def bounds(options):
        said = round_trip(options)
        return {name: one["bound"]["value"] for name, one in said.items() if "bound" in one}

    assert bounds("--abs 1 -d /fields/T*=abs:2") == {"/data": 1, "/fields/T1": 2, "/fields/p": 1}
    assert bounds("--abs 1 -d im* -d /fields/T*=abs:2") == {"/image": 1, "/fields/T1": 2}
    assert bounds("-d */p=abs:3") == {"/fields/p": 3}
    assert "/fields/T1" in cubelet("compress run.h5 --abs 1 -d /nope", status=1).stderr
    assert "numeric" in cubelet("compress run.h5 --abs 1 -d /words", status=1).stderr
