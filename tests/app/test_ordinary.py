"""Files, names and spellings as people really have them."""

import os
import pathlib
import re
import subprocess
import sys

import h5py
import numpy as np
import pytest
from support import (
    PROGRAM,
    SANITIZED,
    cubelet,
    datasets,
    field,
    filters,
    flip,
    read,
    round_trip,
    worst_error,
    write,
)

SHAPE = (20, 33, 40)

measures_memory = pytest.mark.skipif(SANITIZED, reason="the sanitizer takes memory of its own")


def check_filter(values, **storage):
    write("run.h5", values, chunks=(7, 33, 19), **storage)
    with h5py.File("run.h5", "a") as file:
        file.create_dataset("table", data=np.ones(500, "i2,f8"), **storage)
    bare = {"env": {"HDF5_PLUGIN_PRELOAD": "::"}}
    cubelet("compress run.h5 -o packed.h5 --abs 2 -d /data --verify", **bare)
    assert "not restored" not in cubelet("decompress packed.h5 -o back.h5", **bare).stderr
    assert 0 < worst_error(read("back.h5"), values) <= 2
    with h5py.File("run.h5") as old, h5py.File("back.h5") as new:
        assert filters(new["data"])[-1][0] == filters(old["data"])[-1][0]
        assert np.array_equal(new["table"], old["table"])


@pytest.mark.parametrize("more", [{}, {"shuffle": True, "fletcher32": True}])
def test_lzf_needs_no_plugin(more):
    check_filter(np.round(field(SHAPE)), compression="lzf", **more)


@pytest.mark.parametrize("dtype", ["u2", "f8"])
@pytest.mark.parametrize("name", ["Blosc", "LZ4", "Zstd", "Bitshuffle"])
def test_filters_of_hdf5plugin_need_no_plugin(name, dtype):
    plugins = pytest.importorskip("hdf5plugin")
    plugins.register(force=True)  # netCDF4 brings a Blosc filter for its own libhdf5
    storage = getattr(plugins, name)()
    if not h5py.h5z.filter_avail(storage["compression"]):
        pytest.skip(f"this hdf5plugin lacks {name}")
    check_filter(np.round(field(SHAPE)).astype(dtype), **storage)


def test_sources_are_found_beside_their_file_from_any_folder():
    values = field(SHAPE)
    os.makedirs("far/sub")
    values.tofile("far/sub/values.bin")
    write("far/part.h5", values)
    write("part.h5", values + 50)
    layout = h5py.VirtualLayout(SHAPE, "f4")
    layout[:] = h5py.VirtualSource("part.h5", "data", SHAPE)
    with h5py.File("far/top.h5", "w") as file:
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("raw", SHAPE, "f4", external=[("sub/values.bin", 0, values.nbytes)])
    round_trip("--abs 1 -d virtual -d raw --verify", "far/top.h5")
    for name in ("virtual", "raw"):
        assert 0 < worst_error(read("back.h5", name), values) <= 1


def test_raw_storage_in_several_files_reads_as_libhdf5_reads_it():
    """The runs end within values, and the last file is short."""
    data = field(SHAPE, ">f8").tobytes()
    pathlib.Path("a.bin").write_bytes(b"header" + data[:1001] + b"gap" + data[70001:150000])
    pathlib.Path("b.bin").write_bytes(data[1001:70001])
    pathlib.Path("c.bin").write_bytes(data[150000:-800])
    runs = [("a.bin", 6, 1001), ("b.bin", 0, 69000), ("a.bin", 1010, 79999)]
    with h5py.File("run.h5", "w") as file:
        file.create_dataset(
            "data", SHAPE, ">f8", external=[*runs, ("c.bin", 0, h5py.h5f.UNLIMITED)]
        )
        file["data"].attrs["units"] = "K"
    round_trip("--lossless -d data --verify")
    assert read("back.h5").tobytes() == read("run.h5").tobytes() == data[:-800] + bytes(800)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("limits", [None, (None, 64, 64), (64, None, 64), (None, None, None)])
@pytest.mark.parametrize("storage", [{}, {"compression": 1}])
def test_sound_sparse_files_of_any_format_work_or_are_called_newer(libver, limits, storage):
    values = field((16, 16, 32))
    with h5py.File("run.h5", "w", libver=libver) as file:
        data = file.create_dataset(
            "data", (64,) * 3, "f4", chunks=(16,) * 3, maxshape=limits, **storage
        )
        data[16:32, 48:, 32:] = data[48:, :16, :32] = values
    done = cubelet("compress run.h5 --abs 0.1 -d data --verify", status=None)
    assert "damaged" not in done.stderr
    if done.returncode != 0:
        assert "newer" in done.stderr
        own = re.search(r"libhdf5: (\d+)\.(\d+)", cubelet("--version").stdout).groups()
        assert tuple(map(int, own)) < h5py.version.hdf5_version_tuple[:2]
        return
    cubelet("decompress run.cbl.h5 -o back.h5")
    assert 0 < worst_error(read("back.h5"), read("run.h5")) <= 0.1


@pytest.mark.parametrize(
    "spelling", ["--rel 0.1%", "--shape 20,33,40", "--type Float32", "--type f4", "--memory 1gb"]
)
def test_other_spellings_give_the_same_file(spelling):
    field(SHAPE).tofile("v.raw")
    usual = {"--rel": "1e-3", "--shape": "20x33x40", "--type": "f32", "--memory": "1G"}
    for name, options in (("usual", usual), ("other", usual | dict([spelling.split()]))):
        cubelet("compress", "v.raw", "-o", name, *sum(options.items(), ()))
    assert pathlib.Path("usual").read_bytes() == pathlib.Path("other").read_bytes()


def test_an_extension_in_capitals_names_the_same_format(volume):
    cubelet("compress run.h5 --abs 1 -o packed.h5")
    assert not cubelet("decompress packed.h5 -o OUT.NPY").stderr
    assert np.load("OUT.NPY").shape == volume.shape


def test_dataset_that_is_passed_over_says_why(volume):
    with h5py.File("run.h5", "a") as file:
        file["map"], file["text"], file["other"] = volume[0], "words", volume
    said = cubelet("compress run.h5 --abs 1").stdout
    assert "/map  float32 36x50  (copied: its rank is below 3" in said
    assert "not plain numbers" in said
    assert "no pattern picks it" in cubelet("compress run.h5 -f --abs 1 -d data").stdout


def test_restored_gzip_dataset_that_grew_says_why():
    write("run.h5", np.round(field((40, 36, 50))), compression=4)
    assert datasets("compress run.h5 --abs 0.8")["/data"]["action"] == "compressed"
    assert "no longer round" in cubelet("decompress run.cbl.h5 -o back.h5").stderr
    assert not cubelet("decompress run.cbl.h5 -o plain.h5 --no-filters").stderr


def peak_mib(command):
    """A child starts with the peak of its parent, so a small process stands between."""
    script = (
        "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [sys.executable, "-c", script, PROGRAM, *command.split(), "-q"]
    return int(subprocess.check_output(words)) / 1024


@measures_memory
@pytest.mark.parametrize("storage", [{}, {"compression": 0}, {"compression": 0, "shuffle": True}])
def test_huge_chunk_is_held_once_at_most(storage):
    values = np.broadcast_to(field((1, 512, 512)), (128, 512, 512))
    write("run.h5", values, chunks=values.shape, **storage)
    peak = peak_mib("compress run.h5 --abs 1 --fast --memory 32M --verify")
    assert peak < 32 + 60 + (128 if storage else 0)
    if storage:
        flip("run.h5", 100 << 20)
        assert "damaged" in cubelet("compress run.h5 -f --abs 1 --fast", status=1).stderr


@measures_memory
def test_chunks_that_slabs_cut_do_not_wait_in_memory():
    values = np.broadcast_to(field((1, 512, 1024)), (128, 512, 1024))
    write("run.h5", values, chunks=(1, 512, 1024), compression=1)
    cubelet("compress run.h5 -o packed.h5 --abs 1 --turbo --brick 128x64x64")
    assert peak_mib("decompress packed.h5 -o back.h5 --memory 32M --threads 4") < 32 + 32 + 60
    assert 0 < worst_error(read("back.h5"), values) <= 1


@measures_memory
@pytest.mark.parametrize("threads", [16, 128])
def test_bricks_that_need_much_scratch_take_turns(threads):
    write("run.h5", np.random.default_rng(1).integers(0, 1 << 32, (64, 1024, 1024), "u4"))
    options = f"--lossless --memory 256M --threads {threads} --device cpu"
    assert peak_mib(f"compress run.h5 {options}") < 256 + 30


def test_chunk_beyond_the_limit_is_refused_at_once():
    with h5py.File("run.h5", "w") as file:
        shape = (256, 1024, 1024)
        data = file.create_dataset("data", shape, "f4", chunks=shape, compression=1)
        data.id.write_direct_chunk((0, 0, 0), b"never read")
    said = cubelet("compress run.h5 --abs 1 --memory 128M", status=1).stderr
    assert "limit of 512 MiB; raise --memory" in said


@measures_memory
def test_tiny_chunks_and_long_sequences_stay_near_the_memory_given():
    write("run.h5", field((64, 64, 128)), chunks=(2, 2, 2), fletcher32=True)
    with h5py.File("run.h5", "a") as file:
        ragged = file.create_dataset("ragged", (200,), h5py.vlen_dtype("u1"))
        for i in range(200):
            ragged[i] = np.full(1 << 20, i, "u1")
    assert peak_mib("compress run.h5 --abs 1 --memory 32M --verify") < 170


@measures_memory
def test_large_attributes_are_held_one_at_a_time_up_to_a_limit():
    with h5py.File("run.h5", "w", libver=("v108", "v108")) as file:
        file["data"] = field(SHAPE)
        for i in range(48):
            file["data"].attrs[f"frame{i}"] = np.full(2 << 20, i, "u1")
    assert peak_mib("compress run.h5 --abs 1 --memory 32M --verify") < 32 + 50
    with h5py.File("run.h5", "a") as file:
        file.attrs["film"] = np.zeros(86 << 20, "u1")
    said = cubelet("compress run.h5 -f --abs 1 --memory 32M", status=1).stderr
    assert "attribute film" in said
    assert "limit of 512 MiB; raise --memory" in said


@pytest.mark.parametrize("descr", ["f4", ">f", "float32", "=H", "double", "|b", "intc", "<D", "e"])
def test_npy_types_are_read_as_numpy_reads_them(descr):
    with open("run.npy", "wb") as file:
        header = {"descr": descr, "fortran_order": False, "shape": (8, 9, 10)}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(field((8, 9, 10), descr).tobytes())
    round_trip("--lossless", "run.npy")
    assert read("back.h5").dtype == np.dtype(descr)
    assert np.array_equal(read("back.h5"), np.load("run.npy"))


@pytest.mark.parametrize("oddity", ["shifted settings", "block size of 0"])
def test_bitshuffle_is_read_as_its_own_filter_reads_it(oddity):
    hdf5plugin = pytest.importorskip("hdf5plugin")
    values = field((4, 64, 80), "i2")
    write("model.h5", values, chunks=(1, 64, 80), **hdf5plugin.Bitshuffle())
    with h5py.File("model.h5") as old, h5py.File("run.h5", "w") as new:
        like = old["data"].id
        if oddity == "shifted settings":
            settings = like.get_create_plist()
            made = h5py.h5d.create(new.id, b"data", like.get_type(), like.get_space(), settings)
            h5py.Dataset(made)[...] = values
        else:
            old.copy("data", new)
            for frame in range(4):
                chunk = like.read_direct_chunk((frame, 0, 0))[1]
                new["data"].id.write_direct_chunk((frame, 0, 0), chunk[:8] + bytes(4) + chunk[12:])
    round_trip("--lossless -d /data")
    assert np.array_equal(read("back.h5"), values)
