"""The bench and preview commands."""

import pathlib
import struct
import zlib

import h5py
import numpy as np
import pytest
from support import cubelet, field, names_here, reports, write


def chunks_of(path):
    with open(path, "rb") as file:
        assert file.read(8) == b"\x89PNG\r\n\x1a\n"
        while head := file.read(8):
            size, kind = struct.unpack(">I4s", head)
            yield kind, file.read(size + 4)[:size]


def size_of(path):
    chunks = list(chunks_of(path))
    width, height = struct.unpack(">II", chunks[0][1][:8])
    rows = zlib.decompress(b"".join(data for kind, data in chunks if kind == b"IDAT"))
    assert len(rows) == height * (1 + 3 * width)
    return width, height


def picture_of(values, options=""):
    write("in.h5", values)
    cubelet(f"preview in.h5 -f -o out.png {options}")
    return list(chunks_of("out.png"))


@pytest.mark.parametrize("dtype", ["f4", ">i2"])
def test_bench_times_every_stage_and_keeps_the_bound(dtype):
    write("run.h5", field((2, 8, 20, 33), dtype))
    (report,) = reports("bench run.h5 --abs 2 --device cpu")
    assert report["shape"] == [16, 20, 33]
    assert report["device"].startswith("cpu")
    assert 0 < report["max_error"] <= report["error_limit"] == 2
    assert min(report["ratio"], report["ratio_fast"], report["ratio_turbo"]) > 4
    for stage in ("copy", "wavelet", "tensor", "encode", "encode_fast", "encode_turbo", "decode"):
        assert report["gb_per_s"][stage] > 0
    assert min(report["gb_per_s"][key] for key in ("encode_to_host", "decode_from_host")) > 0


@pytest.mark.parametrize("command", ["bench", "preview -o out.png"])
def test_a_file_without_a_volume_is_refused_with_what_it_has(command):
    write("flat.h5", field((20, 30)))
    assert "rank 3 or more among /data" in cubelet(f"{command} flat.h5", status=1).stderr
    assert names_here() == ["flat.h5"]


def test_preview_shows_the_middle_slices_and_nothing_else():
    values = field((9, 20, 31))
    before = picture_of(values)
    values[0, 0, 0] = 60.5
    assert picture_of(values) == before
    for place in ((4, 0, 0), (0, 10, 0), (0, 0, 15)):
        changed = values.copy()
        changed[place] = 120 - changed[place]
        assert picture_of(changed) != before


def test_preview_draws_a_fill_value_as_it_draws_nan():
    values = field((9, 20, 31))
    values[:, :5] = np.nan
    assert picture_of(np.nan_to_num(values, nan=-999), "--fill=-999") == picture_of(values)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 2, 5000), (3, 9, 20, 31)])
def test_preview_takes_any_shape(shape):
    picture_of(field(shape))
    assert size_of("out.png")[0] > 1000


def test_preview_of_two_files_has_a_row_for_each_slice(volume):
    cubelet("compress run.h5 --abs 1")
    cubelet("preview run.cbl.h5 -o one.png")
    cubelet("preview run.h5 run.cbl.h5 -o two.png")
    assert size_of("two.png")[1] > 2 * size_of("one.png")[1]


def test_preview_refuses_a_second_file_of_another_shape(volume):
    write("other.h5", volume[1:])
    said = cubelet("preview run.h5 other.h5 -o out.png", status=1).stderr
    assert "other.h5: it has no dataset /data of shape 40x36x50" in said


def test_preview_overwrites_only_with_force_and_never_its_input(volume):
    cubelet("preview run.h5 -o out.png")
    cubelet("preview run.h5 -o out.png", status=1)
    pathlib.Path("link.png").symlink_to("run.h5")
    cubelet("preview run.h5 -f -o link.png", status=1)
    assert h5py.is_hdf5("run.h5")
