"""An output appears whole or not at all, and never takes an input's place."""

import os
import pathlib
import resource
import signal
import subprocess
import time

import h5py
import numpy as np
import pytest
from support import PROGRAM, cubelet, field, names_here, round_trip, write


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


@pytest.mark.parametrize("storage", [{}, {"compression": 1}, {"fletcher32": True}])
@pytest.mark.parametrize("command", ["compress run.h5 --abs 0.01", "decompress packed.h5"])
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


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_leaves_no_half_file(stop):
    np.tile(field((32, 128, 128)), (16, 1, 1)).tofile("run.raw")
    words = "compress run.raw --shape 512x128x128 --type f32 --psnr 80 --threads 1".split()
    with subprocess.Popen(
        [PROGRAM, *words], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while len(names_here()) == 1 and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(stop)
    assert process.returncode == -stop
    left = [name for name in names_here() if name != "run.raw"]
    assert [name.endswith(".cubelet-part") for name in left] == [True] * (stop == signal.SIGKILL)
