"""A status of 0 means that something was checked, and that all of it is there."""

import os
import pathlib

import h5py
import numpy as np
import pytest
from support import cubelet, field, round_trip, write


def hide(file, name):
    """The group keeps itself alive, and no link from the root leads to it."""
    file[name + "/self"] = file[name]
    del file[name]


@pytest.mark.parametrize("holder", ["attribute", "dataset", "region"])
def test_objects_that_only_references_reach_go_there_and_back(volume, holder):
    with h5py.File("run.h5", "a") as file:
        file.create_dataset("a/gain", data=np.arange(9.0), compression="gzip")
        file["b/offset"] = [7]
        file["a/gain"].attrs["next"] = file["b"].ref
        file["b/home"] = file["data"]
        if holder == "dataset":
            file["pointer"] = np.array([file["a/gain"].ref], h5py.ref_dtype)
        else:
            gain = file["a/gain"]
            file.attrs["pointer"] = gain.ref if holder == "attribute" else gain.regionref[2:4]
        hide(file, "a")
        hide(file, "b")
    round_trip("--abs 0.1 --verify")
    cubelet("compare --strict run.h5 back.h5")
    with h5py.File("back.h5", "a") as file:
        gain = file[file["pointer"][0] if holder == "dataset" else file.attrs["pointer"]]
        group = file[gain.attrs["next"]]
        assert (list(gain), group["offset"][0]) == (list(range(9)), 7)
        assert group["home"] == file["data"]
        group["offset"][0] = 8
    assert "without a name" in cubelet("compare --strict run.h5 back.h5", status=1).stderr


@pytest.mark.parametrize("footer", [b"calibration", bytes(100)])
def test_bytes_after_the_hdf5_data_go_there_and_back(volume, footer):
    with open("run.h5", "ab") as file:
        file.write(footer)
    round_trip("--abs 0.1 --verify")
    cubelet("verify packed.h5")
    cubelet("compare --strict run.h5 back.h5")
    assert pathlib.Path("back.h5").read_bytes().endswith(footer)
    os.truncate("run.h5", os.path.getsize("run.h5") - 1)
    assert "follows the HDF5" in cubelet("compare run.h5 packed.h5", status=1).stderr


def test_compare_holds_restored_files_to_what_they_record(volume):
    round_trip("--abs 0.1")
    os.rename("back.h5", "first.h5")
    round_trip("--abs 0.1 --fast")
    for pair in ("run.h5 back.h5", "back.h5 run.h5", "first.h5 back.h5"):
        cubelet("compare " + pair)
    with h5py.File("back.h5", "a") as file:
        file["data"][3, 3, 3] += 1
    for pair in ("run.h5 back.h5", "back.h5 run.h5", "first.h5 back.h5"):
        assert "bound is broken" in cubelet("compare " + pair, status=1).stderr


@pytest.mark.parametrize("pair", ["run.h5 packed.h5", "packed.h5 run.h5"])
def test_compare_holds_a_sealed_file_to_the_whole_of_its_original(volume, pair):
    round_trip("--abs 0.1")
    with h5py.File("run.h5", "a") as file:
        file["data"].attrs["units"] = "C"
    assert "units differs" in cubelet("compare " + pair, status=1).stderr


@pytest.mark.parametrize("command", ["compress --abs 1", "decompress", "verify", "info", "advise"])
def test_a_folder_with_nothing_to_do_fails(command):
    os.makedirs("store/c")
    pathlib.Path("store/c/0").write_bytes(b"chunk")
    assert "nothing was done" in cubelet(command + " -r store", status=1).stderr
    pathlib.Path("store/zarr.json").write_text("{}")
    assert "Zarr store" in cubelet(command + " -r store", status=1).stderr


def test_verify_and_compare_fail_where_they_can_check_nothing(volume):
    cubelet("verify run.h5", status=1)
    cubelet("verify -r .", status=1)
    cubelet("compress run.h5 --abs 1")
    assert "1 skipped" in cubelet("verify -r .").stdout
    write("text.h5", "words")
    assert "nothing was compared" in cubelet("compare text.h5 text.h5", status=1).stderr


@pytest.mark.parametrize(
    "command",
    [
        "decompress packed.h5 -o x.TIF",
        "decompress packed.h5 -o x.nii.gz",
        "decompress packed.h5 -o x.f64",
        "decompress packed.h5 -o x.zarr/",
        "decompress packed.h5 -o -",
        "compress run.h5 --abs 1 -o x.raw",
        "compress run.h5 --abs 1 -o x.mat",
        "preview run.h5 -o x.jpg",
        "advise run.h5 -o x.pdf",
    ],
)
def test_a_name_that_promises_another_format_is_refused(command):
    write("run.h5", field((12, 20, 30)))
    cubelet("compress run.h5 --abs 1 -o packed.h5")
    assert cubelet(command, status=None).returncode in (1, 2)
    assert sorted(os.listdir()) == ["packed.h5", "run.h5"]
