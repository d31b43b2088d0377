"""Damage is reported, and never returned as data."""

import os
import pathlib

import h5py
import numpy as np
import pytest
from support import cubelet, field, flip, names_here, read, reports, round_trip

# One byte in this many is tried. CUBELET_FLIP_STEP=1 tries them all.
STEP = int(os.environ.get("CUBELET_FLIP_STEP", "23"))


@pytest.fixture
def packed():
    with h5py.File("run.h5", "w", userblock_size=512) as file:
        file["data"] = field((24, 20, 30))
        file["data"].attrs["history"] = "text on the heap"
        file["group/copied"] = np.arange(50)
    round_trip("--abs 0.5 --brick 8x20x30")
    return pathlib.Path("packed.h5").read_bytes()


def brick_offsets():
    with h5py.File("packed.h5") as file:
        corners = [file["data"].id.read_direct_chunk((z, 0, 0))[1] for z in (0, 8, 16)]
    return [pathlib.Path("packed.h5").read_bytes().index(brick) for brick in corners]


def test_no_flip_or_cut_gives_wrong_data(packed):
    os.mkdir("bad")
    for at in [*range(0, len(packed), STEP), *range(len(packed) - 64, len(packed))]:
        changed = packed[:at] + bytes([packed[at] ^ 1 << at % 8]) + packed[at + 1 :]
        pathlib.Path(f"bad/flip{at}.h5").write_bytes(changed)
        pathlib.Path(f"bad/cut{at}.h5").write_bytes(packed[:at])
    lines = reports("decompress -r bad -o out/", status=1)
    assert len(lines) == len(os.listdir("bad"))
    whole = [line for line in lines if line["status"] == "ok"]
    assert len(os.listdir("out")) == len(whole)
    for line in whole:
        assert "cut" in line["input"]  # of the seal alone
        assert pathlib.Path(line["output"]).read_bytes() == pathlib.Path("back.h5").read_bytes()


def test_verify_lists_every_bad_brick_and_salvage_recovers_the_rest(packed):
    for offset in brick_offsets()[::2]:
        flip("packed.h5", offset + 30)
    regions = ["0:8,0:20,0:30", "16:24,0:20,0:30"]
    (report,) = reports("verify packed.h5", status=1)
    assert [damage["region"] for damage in report["datasets"][0]["damage"]] == regions
    message = cubelet("decompress packed.h5 -o saved.h5", status=1).stderr
    assert all(word in message for word in ("packed.h5", "/data", "region", "--salvage"))
    assert "saved.h5" not in names_here()
    message = cubelet("decompress packed.h5 -o saved.h5 --salvage", status=1).stderr
    assert all(region in message for region in regions)
    saved = read("saved.h5")
    assert np.array_equal(saved[8:16], read("back.h5")[8:16])
    assert np.isnan(saved[:8]).all()
    assert np.isnan(saved[16:]).all()


def test_salvage_goes_past_a_broken_seal_and_says_so(packed):
    flip("packed.h5", packed.index(b"text on the heap"))
    assert "seal is broken" in cubelet("verify packed.h5", status=1).stderr
    assert "seal" in cubelet("decompress packed.h5 -o saved.h5 --salvage", status=1).stderr
    assert np.array_equal(read("saved.h5"), read("back.h5"))


def test_salvage_gives_up_on_a_heap_that_makes_libhdf5_spin(packed):
    # The length of the free space that follows the heap's one object, of 16 bytes.
    at = packed.index(b"text on the heap") + 16 + 8
    pathlib.Path("packed.h5").write_bytes(packed[:at] + bytes(8) + packed[at + 8 :])
    assert "stalled" in cubelet("decompress packed.h5 -o saved.h5 --salvage", status=1).stderr
    assert names_here() == ["back.h5", "packed.h5", "run.h5"]


def test_salvage_recovers_the_bricks_before_a_cut(packed):
    os.truncate("packed.h5", brick_offsets()[2] + 10)
    assert "16:24" in cubelet("decompress packed.h5 -o saved.h5 --salvage", status=1).stderr
    assert np.array_equal(read("saved.h5")[:16], read("back.h5")[:16])


def test_record_of_a_later_version_asks_for_an_upgrade(packed):
    with h5py.File("packed.h5", "a") as file:
        file["data"].attrs["cubelet_record"] = '{"version": 2}'
    assert "upgrade" in cubelet("decompress packed.h5 -o x.h5", status=1).stderr


def test_damaged_gzip_chunk_in_an_input_is_reported(volume):
    with h5py.File("run.h5", "a") as file:
        zipped = file.create_dataset("zipped", data=volume, chunks=(20, 36, 50), compression=1)
        offset = zipped.id.get_chunk_info(1).byte_offset
    flip("run.h5", offset + 500)
    assert "/zipped: region 20:40" in cubelet("compress run.h5 --abs 1", status=1).stderr
