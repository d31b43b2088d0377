"""Regions with steps, coarse views, and previews of volumes that fit in no memory."""

import os
import pathlib

import h5py
import numpy as np
import pytest
from support import cubelet, datasets, field, flip, read, reports, write

SHAPE = (41, 52, 70)


def means(values, factor):
    """Over the last three axes, and without NaN."""
    sums, counts = np.nan_to_num(values.astype("f8")), (~np.isnan(values)).astype(int)
    for axis in (-3, -2, -1):
        starts = np.arange(0, values.shape[axis], factor)
        sums, counts = (np.add.reduceat(each, starts, axis) for each in (sums, counts))
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        (SHAPE, "--brick 20x24x33"),
        (SHAPE, "--brick 32x32x32 --turbo"),
        (SHAPE, "--access maps"),
        (SHAPE, "--access series"),
        ((7, *SHAPE), ""),
        ((2, 3, *SHAPE), "--fast"),
    ],
)
def test_steps_and_means_are_those_of_the_whole(shape, options):
    write("run.h5", field(shape, ">f4"))
    cubelet(f"compress run.h5 -o packed.h5 --abs 0.1 {options}")
    cubelet("decompress packed.h5 -o back.h5")
    whole = read("back.h5")
    for source in ("packed.h5", "back.h5"):
        cubelet(f"decompress {source} -f --region ::8,3:50:3,1::40 -o part.npy")
        assert np.array_equal(np.load("part.npy"), whole[..., ::8, 3:50:3, 1::40])
        cubelet(f"decompress {source} -f --region 3:,:,1:66: --coarse 4 -o part.h5")
        assert read("part.h5").dtype == whole.dtype
        assert np.allclose(read("part.h5"), means(whole[..., 3:, :, 1:66], 4), rtol=1e-6, atol=0)


@pytest.mark.parametrize("speed", ["", "--turbo"])
def test_a_coarse_view_keeps_declared_missing_values_apart_and_claims_no_bound(speed):
    values = field(SHAPE) / 20 + 50
    values[5:30, 3:41, 13:] = np.nan
    with h5py.File("run.h5", "w") as file:
        file["data"] = np.nan_to_num(values, nan=-1)
        file["data"].attrs.update({"_FillValue": np.float32(-1), "units": "K"})
    cubelet(f"compress run.h5 -o packed.h5 --abs 0.01 {speed}")
    said = datasets("decompress packed.h5 --coarse 8 -o small.h5")["/data"]
    assert said["shape"] == [6, 7, 9]
    assert "bound" not in said
    with h5py.File("small.h5") as file:
        assert set(file["data"].attrs) == {"_FillValue", "units"}
    expected = np.nan_to_num(means(values, 8), nan=-1)
    assert np.allclose(read("small.h5"), expected, rtol=0, atol=2 if speed else 0.01)


def test_fill_names_one_more_value_to_leave_out():
    write("run.h5", np.tile(np.array([7, 100], "u1"), (8, 8, 40)))
    cubelet("compress run.h5 -o packed.h5 --lossless")
    cubelet("decompress packed.h5 --coarse 2 --fill 100 -o small.npy")
    assert np.array_equal(np.load("small.npy"), np.full((4, 4, 40), 7))


def test_a_bad_brick_is_named_once_and_steps_pass_over_it():
    write("run.h5", field((60, 32, 32)))
    cubelet("compress run.h5 -o packed.h5 --abs 0.1 --brick 20x32x32")
    with h5py.File("packed.h5") as file:
        place = file["data"].id.get_chunk_info_by_coord((20, 0, 0))
    flip("packed.h5", place.byte_offset + place.size // 2)
    cubelet("decompress packed.h5 --region 5::40,:,: -o good.npy")
    assert "20:40" in cubelet("decompress packed.h5 --coarse 8 -o x.npy", status=1).stderr
    (report,) = reports("decompress packed.h5 --coarse 8 --salvage -o small.npy", status=1)
    assert [damage["region"] for damage in report["datasets"][0]["damage"]] == ["20:40,0:32,0:32"]
    assert np.isnan(np.load("small.npy")).all((1, 2)).tolist() == [i in (3, 4) for i in range(8)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--coarse 3 -o x.h5", "--coarse: '3' is not 2, 4 or 8"),
        ("--coarse 8", "--coarse needs -o"),
        ("--region ::0,:,: -o x.h5", "a step of 1 or more"),
        ("--region ::-1,:,: -o x.h5", "a step of 1 or more"),
        ("--region 0:4:1:1,:,: -o x.h5", "FIRST:END"),
        ("--fill 3 -o x.h5", "--coarse"),
    ],
)
def test_a_bad_part_is_refused_by_name(volume, options, cause):
    assert cause in cubelet(f"decompress run.h5 {options}", status=2).stderr


def test_update_writes_again_when_the_part_changes(volume):
    cubelet("compress run.h5 -o packed.h5 --abs 0.1")
    for options in ("--region :,:,:", "--region :,:,::2", "--coarse 2", "--coarse 2 --fill 1"):
        command = f"decompress packed.h5 -o part.h5 --update {options}"
        assert [reports(command)[0]["status"] for _ in range(2)] == ["ok", "skipped"]


def test_a_volume_of_half_a_terabyte_is_previewed_alike_before_and_after_compression():
    with h5py.File("run.h5", "w") as file:
        data = file.create_dataset(
            "data", (5000, 5000, 5000), "f4", chunks=(128, 128, 128), fillvalue=np.nan
        )
        data[2432:2560, 2432:2560, 2432:2560] = field((128, 128, 128))
    cubelet("preview run.h5 -o before.png --memory 64M")
    cubelet("compress run.h5 -o packed.h5 --lossless --fast")
    os.replace("packed.h5", "run.h5")  # the picture shows the name
    cubelet("preview run.h5 -o after.png --memory 64M")
    assert pathlib.Path("after.png").read_bytes() == pathlib.Path("before.png").read_bytes()
