"""TIFF. libtiff's tiffcp writes the compressed ones, and reads them back."""

import struct
import subprocess
from typing import Any

import h5py
import numpy as np
import pytest
import tifffile
from samples import Values, contents, patch, refusal, trip
from support import cubelet, datasets, field, worst_error


def tiffcp(options: str) -> None:
    subprocess.run(["tiffcp", *options.split()], check=True, capture_output=True)


def pixels(path: str) -> Values:
    tiffcp(f"-c none {path} unpacked.tif")
    return tifffile.imread("unpacked.tif", key=slice(None))


def tags(path: str) -> list[tuple[int, str]]:
    with tifffile.TiffFile(path) as file:
        every = [tag for page in file.pages for tag in page.tags]
        return [(tag.code, str(tag.value)) for tag in every if tag.code not in (273, 279, 324, 325)]


@pytest.mark.parametrize(
    "shape, dtype, options",
    [
        ((6, 50, 70), "u2", dict(byteorder=">", rowsperstrip=7, bigtiff=True)),
        ((6, 50, 70), "f4", dict(tile=(32, 48))),
        ((5, 50, 70, 3), "u1", dict(photometric="rgb", tile=(16, 16))),
        ((5, 3, 50, 70), "i2", dict(photometric="rgb", planarconfig="separate", rowsperstrip=9)),
        ((2, 5, 3, 30, 40), "u2", dict(imagej=True)),
        ((8, 30, 40), "f4", dict(imagej=True, truncate=True)),
        ((2, 5, 30, 40), "f8", dict(ome=True, metadata={"axes": "CZYX"})),
        ((90, 110), "f2", {}),
    ],
)
def test_plain_pages_make_one_array(
    shape: tuple[int, ...], dtype: str, options: dict[str, Any]
) -> None:
    values = field(shape, dtype)
    tifffile.imwrite("run.tif", values, **options)
    assert contents(trip("run.tif", "--lossless")) == contents("run.tif")
    back = tifffile.imread(trip("run.tif", "--abs 2 -d /data=abs:2"))
    assert 0 < worst_error(back, values) <= 2
    cubelet("decompress packed.h5 -o back.npy")
    assert np.array_equal(np.load("back.npy"), back)


@pytest.mark.parametrize(
    "dtype, options",
    [
        ("u2", "-c lzw:2 -r 7 -B"),
        ("u2", "-c zip -t -w 32 -l 16 -8"),
        ("f4", "-c zip:3 -r 50"),
        ("f4", "-c zstd -r 1"),
        ("i4", "-c lzma:2 -r 50 -B"),
        ("u1", "-c packbits -r 16"),
    ],
)
def test_compressed_pages_come_back_compressed_alike(dtype: str, options: str) -> None:
    values = field((6, 50, 70), dtype)
    tifffile.imwrite("plain.tif", values)
    tiffcp(f"{options} plain.tif run.tif")
    assert np.array_equal(pixels(trip("run.tif", "--lossless")), values)
    assert len(contents("back-run.tif")) < 1.1 * len(contents("run.tif"))
    back = trip("run.tif", "-d /data=abs:2")
    assert 0 < worst_error(pixels(back), values) <= 2 and tags(back) == tags("run.tif")
    cubelet(f"compare packed.h5 {back}")


def test_strips_that_outgrow_their_place_and_their_table_move_to_the_end() -> None:
    tifffile.imwrite("plain.tif", np.zeros((2, 200, 200)), photometric="minisblack")
    tiffcp("-c zip -r 100 plain.tif run.tif")
    with tifffile.TiffFile("run.tif", mode="r+b") as file:
        for page in file.pages:
            page.tags[279].overwrite(page.databytecounts, dtype=3)  # 16 bits
    cubelet("compress run.tif --lossless -o packed.h5")
    cubelet("decompress packed.h5 -o plain.h5")
    noise = np.random.default_rng(1).random((2, 200, 200))
    with h5py.File("plain.h5", "r+") as file:
        file["data"][...] = noise
    cubelet("decompress plain.h5 -o back.tif")
    assert np.array_equal(pixels("back.tif"), noise) and tags("back.tif") == tags("run.tif")


@pytest.mark.parametrize("private", [[], [(65000, "I", 1, 8, False)]])
def test_unused_room_is_closed_up_unless_a_tag_may_point_past_it(private: list[Any]) -> None:
    values = np.round(field((4, 80, 90)), 1)
    with tifffile.TiffWriter("run.tif", byteorder=">") as file:
        options = dict(compression="zlib", photometric="minisblack", metadata=None)
        file.write(values, subifds=1, extratags=private, description="a stack", **options)
        file.write(values[:, ::2, ::2], subfiletype=1, **options)
    back = trip("run.tif", "-d /data=abs:0.3 --bound-only")
    cubelet(f"compare packed.h5 {back}")
    with tifffile.TiffFile("run.tif") as old, tifffile.TiffFile(back) as new:
        assert 0 < worst_error(new.asarray(), values) <= 0.3
        assert np.array_equal(new.pages[3].pages[0].asarray(), values[3, ::2, ::2])
        assert (new.pages[3].offset == old.pages[3].offset) == bool(private)
        assert new.pages[0].description == "a stack"
    patch(back, contents(back).index(b"a stack"), b"A")
    assert "headers" in cubelet(f"compare packed.h5 {back}", status=1).stderr


def test_palettes_and_jpeg_are_copied_beside_a_stack_and_its_pyramid() -> None:
    values = field((5, 64, 64), "u1")
    with tifffile.TiffWriter("plain.tif") as file:
        file.write(values[0], colormap=np.zeros((3, 256), "u2"), metadata=None)
        file.write(values, subifds=1, metadata=None)
        file.write(values[:, ::2, ::2], subfiletype=1, metadata=None)
    said = datasets("compress plain.tif --abs 3 -o packed.h5")
    assert [dataset["shape"] for dataset in said.values()] == [[5, 64, 64], [5, 32, 32]]
    assert np.array_equal(tifffile.imread(trip("plain.tif", "--abs 3"), key=0), values[0])
    tifffile.imwrite("grey.tif", values)
    tiffcp("-c jpeg -r 16 grey.tif run.tif")
    assert contents(trip("run.tif", "--abs 3")) == contents("run.tif")


def test_pages_that_share_their_pixels_are_copied() -> None:
    tifffile.imwrite("run.tif", field((6, 50, 70), "u2"))
    with tifffile.TiffFile("run.tif") as file:
        first, entry = file.pages[0].dataoffsets[0], file.pages[1].tags[273].valueoffset
    patch("run.tif", entry, struct.pack("<I", first + 100))
    old, new = pixels("run.tif"), pixels(trip("run.tif", "-d /data=abs:3"))
    assert np.array_equal(old[:2], new[:2]) and 0 < worst_error(old, new) <= 3


def test_nodata_stays_exact() -> None:
    values = field((90, 110))
    values[::7, ::5] = 60.25
    tifffile.imwrite("run.tif", values, extratags=[(42113, "s", 0, "60.25")])
    back = tifffile.imread(trip("run.tif", "--abs 1 --bound-only -d /data"))
    assert np.array_equal(back == 60.25, values == 60.25) and worst_error(back, values) > 0


def test_a_height_that_lies_and_a_damaged_strip_are_refused() -> None:
    tifffile.imwrite("run.tif", field((6, 50, 70), "u2"), compression="zlib")
    with tifffile.TiffFile("run.tif") as file:
        strip, height = file.pages[3].dataoffsets[0], file.pages[0].tags[257].valueoffset
    patch("run.tif", strip + 40, bytes(9))
    assert f"strip or tile at byte {strip}" in refusal("run.tif")
    patch("run.tif", height, struct.pack("<I", 2**31))
    assert "strips or tiles, and has 1" in refusal("run.tif")
