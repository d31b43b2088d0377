"""The command, and the functions that run it."""

import json
import pathlib

import numpy as np
import pytest
from helpers import field, read, shell, worst_error, write

import cubelet

SHAPE = (20, 33, 40)


def test_functions_return_what_json_prints():
    source = pathlib.Path("-my run, 1.h5")
    write(source, field(SHAPE))
    report = cubelet.compress(source, "small.h5", rel=1e-3, brick=(8, 16, 32), fill=[-1, -2])
    assert report["datasets"][0]["bound"] == {"kind": "rel", "value": 1e-3}
    assert cubelet.info("small.h5") == json.loads(shell("cubelet info small.h5 --json"))
    assert cubelet.info(["small.h5"])[0]["datasets"][0]["brick"] == [8, 16, 32]
    assert cubelet.compare(source, "small.h5")["datasets"][0]["bound_holds"]
    assert cubelet.verify("small.h5")["status"] == "ok"
    cubelet.decompress("small.h5", "part.npy", region=np.s_[2:5, :, 30:])
    assert np.array_equal(np.load("part.npy"), read("small.h5")[2:5, :, 30:])
    assert shell("cubelet --version").split()[1] == cubelet.__version__


@pytest.mark.parametrize("dtype", [np.float32, np.dtype(">i8")])
def test_options_may_be_numpys_own_values(dtype):
    field(SHAPE).astype(dtype).tofile("run.raw")
    options = {"type": dtype, "shape": np.array(SHAPE), "verify": np.True_, "fast": np.False_}
    assert cubelet.compress("run.raw", "small.h5", lossless=True, **options)["verified"]
    assert np.array_equal(read("small.h5"), field(SHAPE).astype(dtype))


def test_failures_raise_and_warnings_warn():
    write("run.h5", field(SHAPE))
    with pytest.raises(cubelet.ArgumentError, match="no bound"):
        cubelet.compress("run.h5")
    with pytest.raises(cubelet.FileError, match="absent.h5"):
        cubelet.info("absent.h5")
    with pytest.warns(cubelet.CubeletWarning, match="treated as missing"):
        write("coded.h5", np.where(field(SHAPE) > 100, -9999, field(SHAPE)))
        cubelet.compress("coded.h5", "run.cbl.h5", dataset={"/data": "abs:1"})
    with pytest.raises(cubelet.FileError, match="exists"):
        cubelet.compress("run.h5", abs=0.1)
    cubelet.compress("run.h5", abs=0.1, force=True)
    write("run.h5", field(SHAPE) + 1)
    assert cubelet.compare("run.h5", "run.cbl.h5")["status"] == "failed"


@pytest.mark.parametrize("shape", [(), (9000,), SHAPE, (40, 33, 3), (2, 3, 9, 10, 11)])
@pytest.mark.parametrize("dtype", ["f4", "u2", "c8"])
def test_the_command_reads_encoded_arrays(shape, dtype):
    values = field(shape, dtype)
    data = cubelet.encode(values, abs=1)
    pathlib.Path("array.cbl").write_bytes(data)
    (dataset,) = cubelet.info("array.cbl")["datasets"]
    assert (dataset["shape"], dataset["type"]) == (list(shape), values.dtype.name)
    assert cubelet.verify("array.cbl")["datasets"][0]["action"] == "verified"
    cubelet.decompress("array.cbl", "back.npy")
    cubelet.decompress("array.cbl", "back.h5")
    for back in (np.load("back.npy"), read("back.h5")):
        assert np.array_equal(back, cubelet.decode(data))


def test_the_command_reads_parts_of_masked_arrays_and_finds_damage():
    values = np.ma.masked_greater(field((3, 4, 9, 10, 11)), 100)
    data = cubelet.encode(values, abs=0.1)
    pathlib.Path("array.cbl").write_bytes(data)
    assert cubelet.info("array.cbl")["datasets"][0]["error_limit"] == 0.1
    region = np.s_[1:, 1:3, :, 2:5, :]
    cubelet.decompress("array.cbl", "part.h5", region=region)
    assert np.array_equal(read("part.h5", "mask"), values.mask[region])
    assert worst_error(read("part.h5"), values.filled()[region]) <= 0.1
    pathlib.Path("array.cbl").write_bytes(data[:400] + bytes([data[400] ^ 1]) + data[401:])
    for command in (cubelet.verify, cubelet.info, cubelet.decompress):
        with pytest.raises(cubelet.FileError, match="checksum"):
            command("array.cbl")
    pathlib.Path("array.cbl").write_bytes(data[:-1])
    with pytest.raises(cubelet.FileError, match="cut short"):
        cubelet.verify("array.cbl")
