"""An output appears whole or not at all, and never takes an input's place."""

import fcntl
import itertools
import os
import pathlib
import re
import resource
import signal
import subprocess
import time

import h5py
import numpy as np
import pytest
from support import PROGRAM, cubelet, field, names_here, read, round_trip, write


def test_only_force_overwrites(volume):
    pathlib.Path("run.cbl.h5").write_text("older")
    assert "-f" in cubelet("compress run.h5 --abs 1", status=1).stderr
    assert pathlib.Path("run.cbl.h5").read_text() == "older"
    cubelet("compress run.h5 --abs 1 -f")
    cubelet("verify run.cbl.h5")


@pytest.mark.parametrize("alias", ["run.h5", "./run.h5", "hard.h5", "soft.h5", "./", "new/../"])
def test_input_is_never_the_output(volume, alias):
    os.link("run.h5", "hard.h5")
    os.symlink("run.h5", "soft.h5")
    before = pathlib.Path("run.h5").read_bytes()
    assert "is the input" in cubelet(f"compress run.h5 --abs 1 -f -o {alias}", status=1).stderr
    assert pathlib.Path("run.h5").read_bytes() == before


def test_output_replaces_a_link_and_not_its_target(volume):
    pathlib.Path("precious").write_text("kept")
    os.symlink("precious", "run.cbl.h5")
    cubelet("compress run.h5 --abs 1 -f")
    assert pathlib.Path("precious").read_text() == "kept"


def test_pipes_are_refused_on_both_sides(volume):
    os.mkfifo("pipe")
    assert "regular" in cubelet("compress run.h5 --abs 1 -f -o pipe", status=1).stderr
    assert "regular" in cubelet("compress pipe --abs 1", status=1).stderr


def test_private_input_gives_a_private_output(volume):
    os.chmod("run.h5", 0o600)
    cubelet("compress run.h5 --abs 1")
    assert os.stat("run.cbl.h5").st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("command", "storage"),
    [
        *itertools.product(
            ["compress run.h5 --abs 0.01", "decompress packed.h5"],
            [{}, {"compression": 1}, {"fletcher32": True}],
        ),
        ("decompress packed.h5 --salvage", {"compression": 1}),
    ],
)
def test_failed_write_leaves_the_older_output_and_the_batch_goes_on(storage, command):
    write("run.h5", field((20, 33, 40)), **storage)
    with h5py.File("run.h5", "a") as file:
        file["words"] = ["copied"] * 9
        file["z"] = np.arange(1000)
        file.create_dataset("zz", data=np.arange(2000), chunks=(500,))
    with h5py.File("small.h5", "w", libver="latest") as file:
        file["x"] = 1
    round_trip("--abs 0.01")
    cubelet(f"{command} -o out/")
    (output,) = pathlib.Path("out").iterdir()
    older = output.read_bytes()
    for limit in [*range(3000, len(older), len(older) // 9), len(older) - 1]:
        done = cubelet(
            f"{command} small.h5 -f -o out/",
            status=1,
            preexec_fn=lambda most=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)),
            env={
                **os.environ,
                "ASAN_OPTIONS": "detect_leaks=0",
            },  # libhdf5 leaks what it cannot close
        )
        assert "File too large" in done.stderr
        assert "1 done, 0 skipped, 1 failed" in done.stdout
        assert output.read_bytes() == older
        assert len(os.listdir("out")) == 2


def start_slow_job(depth=512, bound="--psnr 80"):
    """Returns once the program has begun to write run.cbl.h5."""
    np.tile(field((32, 128, 128)), (depth // 32, 1, 1)).tofile("run.raw")
    words = f"compress run.raw --shape {depth}x128x128 --type f32 {bound} --threads 1".split()
    process = subprocess.Popen(
        [PROGRAM, *words],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(names_here()) == 1 and process.poll() is None:
        time.sleep(0.001)
    return process


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGALRM, signal.SIGKILL])
def test_signal_leaves_no_half_file(stop):
    with start_slow_job() as process:
        process.send_signal(stop)
    assert process.returncode == -stop
    left = [name for name in names_here() if name != "run.raw"]
    assert [name.endswith(".cubelet-part") for name in left] == [True] * (stop == signal.SIGKILL)


def test_input_that_changes_meanwhile_gives_no_output():
    with start_slow_job(256, "--abs 0.01") as process:
        with open("run.raw", "ab") as file:
            file.write(b"more")
        assert b"run.raw: changed while it was being read" in process.stderr.read()
    assert process.returncode == 1
    assert names_here() == ["run.raw"]


def test_input_that_is_open_for_writing_is_refused_as_such(volume):
    with open("run.h5") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        message = cubelet("compress run.h5 --abs 1", status=1, env={}).stderr
    assert "open for writing" in message


def test_closed_streams_put_no_message_into_the_output():
    np.save("run.npy", np.zeros((0, 3, 4)))
    write("run.h5", np.arange(10))
    for name in ("run.h5", "run.npy"):
        cubelet(f"compress {name} --abs 1 -f -o expected.h5")
        for first in (0, 1):
            command = f"compress {name} --abs 1 -q -f -o found.h5"
            cubelet(command, status=None, preexec_fn=lambda low=first: os.closerange(low, 3))
            assert pathlib.Path("found.h5").read_bytes() == pathlib.Path("expected.h5").read_bytes()


def test_external_storage_is_never_written(volume):
    pathlib.Path("values.bin").write_bytes(b"precious")
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    with h5py.File("run.h5", "a") as file:
        file["kind"] = np.dtype("i4")
        outside = {"external": [("values.bin", 0, 8)], "fillvalue": 5, "dcpl": settings}
        file.create_dataset("outside", (2,), file["kind"], **outside)
    round_trip("--abs 1")
    assert "refers to" in cubelet("decompress packed.h5 -f -o values.bin", status=1).stderr
    assert pathlib.Path("values.bin").read_bytes() == b"precious"


@pytest.mark.parametrize("dtype", ["f4", ">i2"])
@pytest.mark.parametrize(("fill", "writes"), [(None, 1), (-3, 2)])
def test_contiguous_values_are_written_once_after_any_fill_value(dtype, fill, writes):
    with h5py.File("run.h5", "w", userblock_size=512) as file:
        file.create_dataset("data", data=field((40, 64, 128), dtype), fillvalue=fill)
        file.create_dataset("copied", data=field((600, 600), dtype), fillvalue=fill)
    round_trip("--lossless")
    # A shell's count of written bytes includes those of the children that it has waited for.
    script = '"$0" decompress packed.h5 -q -f -o back.h5 && cat /proc/$$/io; true'
    counts = subprocess.check_output(["sh", "-c", script, PROGRAM], text=True)
    assert int(re.search(r"wchar: (\d+)", counts)[1]) < (writes + 0.1) * os.path.getsize("back.h5")
    with h5py.File("back.h5") as file:
        for name in ("data", "copied"):
            assert file[name].fillvalue == (fill or 0)
            assert np.array_equal(file[name], read("run.h5", name))
