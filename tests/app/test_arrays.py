"""Raw and .npy files, and regions."""

import h5py
import numpy as np
import pytest
from support import cubelet, field, flip, read, round_trip, worst_error, write


@pytest.mark.parametrize(
    "values",
    [
        field((20, 33, 40)),
        np.asfortranarray(field((20, 33, 40), ">f8")),
        field((9, 10, 11, 2), "u2"),
        field((100,), "f2"),
        np.zeros((0, 3, 4), "i4"),
        np.array(2.5),
    ],
)
def test_npy_goes_in_and_comes_out(values):
    np.save("run.npy", values)
    cubelet("compress run.npy --lossless")
    cubelet("compare run.npy run.cbl.h5")
    cubelet("decompress run.cbl.h5 -o back.npy")
    back = np.load("back.npy")
    assert back.dtype == values.dtype
    assert np.array_equal(back, values)


def test_raw_goes_in_and_comes_out():
    values = field((20, 33, 40), ">i2")
    values.tofile("run.raw")
    cubelet("compress run.raw --shape 20x33x40 --type int16be --abs 1")
    cubelet("decompress run.cbl.h5 -o back.raw")
    assert worst_error(np.fromfile("back.raw", ">i2"), values.ravel()) <= 1


def test_raw_file_of_the_wrong_length_is_refused_with_both_sizes():
    np.zeros(1000, "u1").tofile("run.raw")
    message = cubelet("compress run.raw --shape 10x10x10 --type f32 --abs 1", status=1).stderr
    assert "1000" in message
    assert "4000" in message
    assert "--shape" in cubelet("compress run.raw --abs 1", status=1).stderr


@pytest.mark.parametrize(
    ("shape", "region", "index"),
    [
        ((40, 36, 50), "3:35,:,17:", np.s_[3:35, :, 17:]),
        ((6, 5, 20, 9, 30), "1:5,2:4,3:19,:1,7:9", np.s_[1:5, 2:4, 3:19, :1, 7:9]),
        ((3, 20, 33, 40), "1:2,2:30,:8", np.s_[:, 1:2, 2:30, :8]),
        ((20, 33, 40, 3), "1:20,2:30,:8,1:", np.s_[1:20, 2:30, :8, 1:]),
    ],
)
def test_region_is_that_part_of_the_whole(shape, region, index):
    write("run.h5", field(shape))
    for brick in ("", "--brick 16x16x16"):
        round_trip(f"--abs 0.1 -d data {brick}")
        cubelet(f"decompress packed.h5 --region {region} -f -o part.npy")
        cubelet(f"decompress packed.h5 --region {region} -f -o part.h5")
        assert np.array_equal(np.load("part.npy"), read("back.h5")[index])
        assert np.array_equal(read("part.h5"), read("back.h5")[index])


def test_region_reads_only_its_own_bricks(volume):
    round_trip("--abs 0.1 --brick 20x36x50")
    with h5py.File("packed.h5") as file:
        offset = file["data"].id.get_chunk_info(1).byte_offset
    flip("packed.h5", offset + 50)
    cubelet("decompress packed.h5 --region :20,:,: -o good.npy")
    cubelet("decompress packed.h5 --region :21,:,: -o bad.npy", status=1)


def test_extract_needs_a_region_inside_and_one_dataset(volume):
    with h5py.File("run.h5", "a") as file:
        file["second"] = volume
    round_trip("--abs 1")
    assert "40x36x50" in cubelet("decompress packed.h5 --region :41,:,: -o x.h5", status=1).stderr
    assert "/second" in cubelet("decompress packed.h5 -o x.npy", status=1).stderr
    cubelet("decompress packed.h5 -d second -o x.npy")
