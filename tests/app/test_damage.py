"""Damage is reported, and never returned as data."""

import os
import pathlib
import re
import struct

import h5py
import numpy as np
import pytest
from support import SANITIZED, cubelet, field, flip, names_here, read, reports, round_trip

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


def overwrite(path, offset, new):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(new)


def spoil_heap(path):
    """Gives the free space of the file's heap a length of 0, on which libhdf5 spins."""
    data = pathlib.Path(path).read_bytes()
    at = data.index(b"GCOL") + 16
    while data[at : at + 2] != bytes(2):
        at += 16 + (struct.unpack_from("<Q", data, at + 8)[0] + 7) // 8 * 8
    overwrite(path, at + 8, bytes(8))


def salvage(options=""):
    """What it says of packed.h5, which it turns into saved.h5."""
    message = cubelet(f"decompress packed.h5 -o saved.h5 --salvage {options}", status=1).stderr
    assert names_here() == ["back.h5", "packed.h5", "run.h5", "saved.h5"], message
    return message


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
        assert "unsealed" in line["warnings"][0]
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


def test_salvage_leaves_out_a_heap_that_makes_libhdf5_spin():
    with h5py.File("run.h5", "w") as file:
        file["data"] = field((24, 20, 30))
        file["data"].attrs.update({f"text{i}": "on the heap" for i in range(9)}, number=7)
        file["words"] = ["on the heap too"]
    round_trip("--abs 0.5")
    spoil_heap("packed.h5")
    message = salvage()
    assert len(re.findall(r"lost: dataset /data: attribute text\d: ", message)) == 9
    assert message.count("libhdf5 crashed or stalled on it") == 2  # the rest are not tried
    assert "lost: dataset /words" in message
    with h5py.File("saved.h5") as file:
        assert list(file) == ["data"]
        assert set(file["data"].attrs) == {"cubelet_loss", "number"}
        assert file["data"].attrs["number"] == 7
    assert np.array_equal(read("saved.h5"), read("back.h5"))


@pytest.mark.skipif(SANITIZED, reason="the sanitizer handles crashes itself")
def test_salvage_leaves_out_an_attribute_that_crashes_libhdf5(packed):
    # The string's length, its heap's address, and its number there, which now lies far outside.
    address = struct.pack("<IQ", 16, packed.index(b"GCOL") - 512)
    overwrite("packed.h5", packed.index(address) + 12, struct.pack("<I", 1 << 30))
    assert "lost: dataset /data: attribute history" in salvage()
    assert np.array_equal(read("saved.h5"), read("back.h5"))
    assert np.array_equal(read("saved.h5", "group/copied"), np.arange(50))


def test_salvage_leaves_out_references_whose_count_is_damaged(volume):
    with h5py.File("run.h5", "a") as file:
        file["x"] = np.arange(50.0)
        file["x"].make_scale()
        file["data"].dims[2].attach_scale(file["x"])
    round_trip("--abs 1")
    packed = pathlib.Path("packed.h5").read_bytes()
    # A sequence's length, and its heap's address.
    at = packed.index(struct.pack("<IQ", 1, packed.index(b"GCOL")), packed.index(b"DIMENSION_LIST"))
    flip("packed.h5", at + 2)
    assert "lost: dataset /data: attribute DIMENSION_LIST" in salvage()
    assert np.array_equal(read("saved.h5"), read("back.h5"))


def test_unsealed_file_that_makes_libhdf5_spin_fails_and_the_batch_goes_on(packed):
    pathlib.Path("cut.h5").write_bytes(packed[:-8])
    spoil_heap("cut.h5")
    lines = reports("decompress cut.h5 packed.h5 -o out/", status=1)
    assert [line["status"] for line in lines] == ["failed", "ok"]
    assert "stalled" in lines[0]["error"]
    assert os.listdir("out") == ["packed.h5"]


def test_salvage_does_without_a_damaged_record(packed):
    flip("packed.h5", packed.index(b'{"version"'))
    assert "cubelet_record" in salvage()
    assert np.array_equal(read("saved.h5"), read("back.h5"))


def test_salvage_leaves_out_a_dataset_whose_shape_is_damaged(packed):
    flip("packed.h5", packed.index(struct.pack("<QQ", 50, 50)) + 4)
    # Later versions of libhdf5 find this themselves, as they open it.
    assert re.search(r"lost: .*copied: .*(its shape is damaged|greater than maxdim)", salvage())
    with h5py.File("saved.h5") as file:
        assert not list(file["group"])
    assert np.array_equal(read("saved.h5"), read("back.h5"))


@pytest.mark.parametrize(("entry", "bit"), [(0, 3), (1, 3), (2, 4)])
def test_salvage_puts_no_brick_in_the_place_of_another(packed, entry, bit):
    # After the node's header, each entry has a size, a filter mask, four offsets and an address.
    flip("packed.h5", packed.index(b"TREE\x01") + 24 + 48 * entry + 8, bit)
    assert "region" in salvage()
    saved = read("saved.h5")
    assert ((saved == read("back.h5")) | np.isnan(saved)).all()


def test_salvage_never_seals_what_it_copied_from_a_damaged_file(volume):
    with h5py.File("run.h5", "a") as file:
        file["second"] = volume
        file["label"] = np.bytes_("copied text")
    round_trip("--abs 1")
    flip("packed.h5", pathlib.Path("packed.h5").read_bytes().index(b"copied text"))
    salvage("-d second")
    assert reports("verify saved.h5")[0]["seal"] == "unsealed"


@pytest.mark.skipif(SANITIZED, reason="the sanitizer handles crashes itself")
def test_salvage_reports_every_flip_and_leaves_only_outputs(packed):
    os.mkdir("bad")
    # Most zeros are the unused parts of nodes. Heaps, which cost seconds, have their own tests.
    heap = packed.index(b"GCOL")
    used = [at for at, byte in enumerate(packed) if byte and not heap <= at < heap + 4096]
    for at in used[::STEP]:
        pathlib.Path(f"bad/{at}.h5").write_bytes(packed)
        flip(f"bad/{at}.h5", at, at % 8)
    lines = reports("decompress -r bad -o out/ --salvage", status=1)
    assert [line["status"] for line in lines] == ["failed"] * len(used[::STEP])
    saved = [line["output"] for line in lines if "salvaged" in line["errors"][-1]]
    assert sorted(saved) == sorted("out/" + name for name in os.listdir("out"))
    assert len(saved) > 0.7 * len(lines)


def test_folder_search_does_not_pass_over_a_file_that_lost_its_signature(packed):
    os.mkdir("bad")
    pathlib.Path("bad/flipped.mat").write_bytes(packed)
    flip("bad/flipped.mat", 512)
    pathlib.Path("bad/cut.cbl.mat").write_bytes(packed[:100])
    assert [line["status"] for line in reports("verify -r bad", status=1)] == ["failed"] * 2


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


def test_input_whose_index_of_chunks_is_unreadable_is_not_taken_for_unwritten(volume):
    with h5py.File("run.h5", "a") as file:
        file.create_dataset("words", data=["a", "b"], chunks=(1,))
    flip("run.h5", pathlib.Path("run.h5").read_bytes().index(b"TREE\x01"))
    assert "dataset /words" in cubelet("compress run.h5 --abs 1", status=1).stderr


@pytest.mark.parametrize("size", [100, 30000])
def test_unfiltered_chunk_of_the_wrong_length_in_an_input_is_reported(size):
    with h5py.File("run.h5", "w") as file:
        file.create_dataset("data", data=field((20, 20, 30)), chunks=(10, 20, 30))
    node = pathlib.Path("run.h5").read_bytes().index(b"TREE\x01")
    overwrite("run.h5", node + 24, struct.pack("<I", size))
    assert re.search("/data.*damaged", cubelet("compress run.h5 --abs 1", status=1).stderr)


def test_input_with_more_values_than_it_stores_is_reported(volume):
    with h5py.File("run.h5", "a") as file:
        file["after"] = np.arange(5000)
    shape = pathlib.Path("run.h5").read_bytes().index(struct.pack("<6Q", *volume.shape * 2))
    overwrite("run.h5", shape, struct.pack("<6Q", *(41, 36, 50) * 2))
    assert "shape is damaged" in cubelet("compress run.h5 --abs 1", status=1).stderr
