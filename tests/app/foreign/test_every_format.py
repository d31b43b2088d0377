"""What holds for every format that is not HDF5."""

import gzip
import hashlib
import os
import pathlib
import shutil

import h5py
import numpy as np
import pytest
from samples import FORMATS, contents, make, patch, refusal, trip
from support import ROOT, cubelet, datasets, field, flip, names_here, read, worst_error

each_format = pytest.mark.parametrize("name", FORMATS)


@each_format
def test_it_comes_back_under_its_own_name_within_the_bound(name: str) -> None:
    values = make(name)
    size = len(contents(name))
    cubelet(f"compress {name} --abs 0.05 --remove")
    (packed,) = names_here()
    assert packed == ("run.cbl.nc" if name == "run.nc" else name + ".cbl.h5")
    assert len(contents(packed)) < size / 2
    cubelet(f"decompress {packed}")
    back = FORMATS[name][1](name)
    assert 0 < worst_error(back, values) <= 0.05
    cubelet(f"compare {packed} {name}")
    cubelet(f"decompress {packed} -o plain.h5")
    cubelet(f"decompress {packed} -d /data -o plain.npy")
    assert np.array_equal(read("plain.h5"), back) and np.array_equal(np.load("plain.npy"), back)


@each_format
def test_lossless_gives_the_same_bytes(name: str) -> None:
    make(name)
    assert contents(trip(name, "--lossless")) == contents(name)


@pytest.mark.parametrize("name", ["run.nc", "run.mrc"])
def test_a_second_trip_spends_only_what_the_first_left(name: str) -> None:
    values = make(name)
    try:
        os.setxattr(name, "user.probe", b"1")
    except OSError:
        pytest.skip("the file system has no extended attributes")
    once = trip(name, "--abs 0.2")
    assert datasets(f"compare --strict {name} {once}")["/data"]["bound_holds"]
    twice = trip(once, "--abs 0.3 --fast")
    assert datasets("info packed.h5")["/data"]["total_error_limit"] <= 0.3
    assert worst_error(FORMATS[name][1](twice), values) <= 0.3
    flip(once, 30000)
    assert "total_error_limit" not in datasets(f"compress {once} --abs 0.3")["/data"]


@each_format
def test_a_cut_file_is_refused(name: str) -> None:
    make(name)
    os.truncate(name, len(contents(name)) // 2 + 1)
    assert "cut short" in refusal(name)


@pytest.mark.parametrize("name, offset", [("run.mrc", 300), ("run.sgy", 3600 + 376 * 200 + 40)])
def test_a_changed_header_fails_the_comparison(name: str, offset: int) -> None:
    make(name)
    cubelet(f"compress {name} --abs 0.05 -o packed.h5")
    cubelet(f"compare {name} packed.h5")
    flip(name, offset)
    for order in (f"{name} packed.h5", f"packed.h5 {name}"):
        assert "headers" in cubelet(f"compare {order}", status=1).stderr
    kept = cubelet(f"compress {name} --abs 0.05 -o packed.h5 --skip-existing --remove", status=1)
    assert "headers" in kept.stderr and name in names_here()


def test_the_same_values_without_the_headers_are_not_vouched_for() -> None:
    with h5py.File("values.h5", "w") as file:
        file["data"] = make("run.mrc")
    cubelet("compare run.mrc values.h5")
    assert "headers" in cubelet("compare --strict run.mrc values.h5", status=1).stderr
    assert "would be HDF5" in cubelet("decompress values.h5 -o back.mrc", status=1).stderr


def test_headers_outlast_an_edit_but_not_a_change_of_shape() -> None:
    make("run.mrc")
    cubelet("compress run.mrc --lossless -o packed.h5")
    with h5py.File("packed.h5", "r+") as file:
        file.attrs["note"] = "seen"
    cubelet("decompress packed.h5 -o back.mrc")
    assert contents("back.mrc") == contents("run.mrc")
    with h5py.File("packed.h5", "r+") as file:
        del file["data"]
        file["data"] = np.zeros((3, 4, 5), "f4")
    assert "/data" in cubelet("decompress packed.h5 -o other.mrc", status=1).stderr


def test_a_name_that_promises_another_format_is_refused() -> None:
    make("run.mrc")
    cubelet("compress run.mrc --abs 1 -o packed.cbl.h5")
    for wrong in ("-o back.tif", "-o back.png", "-o part.mrc --region 0:2,:,:"):
        assert "promises" in cubelet(f"decompress packed.cbl.h5 {wrong}", status=1).stderr
    cubelet("decompress packed.cbl.h5")
    assert names_here() == ["packed.cbl.h5", "packed.mrc", "run.mrc"]


def test_a_file_under_gzip_comes_back_under_gzip_with_its_name_and_time() -> None:
    make("run.mrc")
    with gzip.GzipFile("run.mrc.gz", "wb", mtime=1234) as file:
        file.write(contents("run.mrc"))
    back = contents(trip("run.mrc.gz", "--lossless"))
    assert gzip.decompress(back) == contents("run.mrc")
    assert back[:18] == contents("run.mrc.gz")[:18]
    cubelet("decompress packed.h5 -o plain.mrc")
    assert contents("plain.mrc") == contents("run.mrc")
    patch("run.mrc.gz", 5000, b"damage")
    assert "gzip stream is damaged" in refusal("run.mrc.gz")


def test_a_folder_takes_only_the_formats_that_are_included() -> None:
    os.makedirs("in/store.zarr/a")
    for name in FORMATS:
        make(f"in/{name}")
    shutil.copyfile("in/run.sgy", "in/line")
    others = {
        "store.zarr/zarr.json": b"{}",
        "store.zarr/a/zarr.json": b"{}",
        "wind.grb": b"GRIB\0\0\0\2",
        "head": bytes(128) + b"DICM",
        "linker.map": b"Memory map",
    }
    for name, data in others.items():
        pathlib.Path("in", name).write_bytes(data)
    shutil.copytree("in", "model")
    said = cubelet("compress -r in -o some/ --mirror --abs 0.05 --include tiff,fits").stdout
    left = sum(
        len(contents(f"in/{name}")) for name in ("run.nc", "run.mrc", "run.nii", "run.sgy", "line")
    )
    assert f"{left / 1000:.0f} kB in 5 files" in said and "--include netcdf3,mrc,nifti,segy" in said
    assert "1 Zarr store, 1 DICOM file, 1 GRIB file" in said
    assert contents("some/run.nc") == contents("in/run.nc") and h5py.is_hdf5("some/run.tif.h5")
    cubelet("compare -r --strict in some")

    cubelet("compress -r in -o out/ --mirror --lossless --include all --remove")
    assert not [path for path in pathlib.Path("in").rglob("*") if path.is_file()]
    cubelet("compare -r --strict model out")
    cubelet("decompress -r out -o back/ --mirror")
    assert sorted(os.listdir("back")) == sorted(os.listdir("model"))
    assert all(
        contents(f"back/{name}") == contents(f"model/{name}")
        for name in [*FORMATS, "line", *others]
    )
    cubelet("compare -r --strict out back")
    assert "0 done" in cubelet("decompress -r out -o back/ --mirror --update").stdout


def test_a_folder_with_nothing_else_says_what_would_take_it() -> None:
    os.mkdir("in")
    make("in/run.nc")
    assert "--include netcdf3" in cubelet("compress -r in --abs 1", status=1).stderr
    assert "'jpeg'" in cubelet("compress -r in --abs 1 --include tiff,jpeg", status=2).stderr
    pathlib.Path("wind").write_bytes(b"GRIB\0\0\0\1")
    assert "is GRIB" in refusal("wind")


def test_the_commands_that_only_read_take_it_too() -> None:
    make("run.fits")
    assert datasets("info run.fits")["/data"]["shape"] == [12, 30, 34]
    assert "cubelet compress run.fits --abs" in cubelet("advise run.fits").stdout
    cubelet("preview run.fits -o slices.png")
    assert contents("slices.png").startswith(b"\x89PNG")


def test_an_image_of_two_axes_takes_the_bound_and_can_be_drawn() -> None:
    os.mkdir("in")
    values = field((90, 110))
    FORMATS["run.fits"][0]("in/run.fits", values)
    cubelet("compress -r in -o out/ --mirror --include fits --abs 0.5")
    assert 0 < datasets("compare in/run.fits out/run.fits.h5")["/data"]["max_error"] <= 0.5
    cubelet("preview out/run.fits.h5 in/run.fits -o error.png")
    assert contents("error.png").startswith(b"\x89PNG")
    assert "1x90x110" in cubelet("bench in/run.fits").stdout


@pytest.mark.parametrize("name", ["run.nc", "run.mrc"])
def test_a_file_that_is_compressed_again_still_gives_the_original(name: str) -> None:
    make(name)
    cubelet(f"compress {name} -o once/ -d /data=lossless")
    cubelet("compress -r once -o twice/ --mirror --lossless -d *")
    cubelet("decompress -r twice -o back/ --mirror")
    assert contents(f"back/{name}") == contents(name)


@pytest.mark.parametrize(
    "name, digest",
    [
        ("run.sgy", "8aefe220a6a218a8ba252e0232ed9b710996cd111200bc037100706c8b1e89a1"),
        ("run.nc", "c60d2519fd069946d02d410144259b5c9597951752716b799c8119fa08ac10a1"),
        ("run.tif", "c503e428bfee13a5922db2c952f226db66174262e526a14172286b2de4337aff"),
    ],
)
def test_remainders_that_were_stored_earlier_give_the_same_bytes(name: str, digest: str) -> None:
    (stored,) = (ROOT / "tests/conformance/remainder").glob(name + "*")
    cubelet("decompress", str(stored), "-o", name)
    assert hashlib.sha256(contents(name)).hexdigest() == digest
