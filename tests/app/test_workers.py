"""Files are opened in a worker process, several at once."""

import json
import os
import pathlib
import signal
import subprocess
import time

import numpy as np
import pytest
from support import PROGRAM, SANITIZED, cubelet, field, reports, write

NAMES = [f"{i}.h5" for i in range(5)]

crashes = pytest.mark.skipif(SANITIZED, reason="the sanitizer handles crashes itself")
overlaps = pytest.mark.skipif(
    "thread-safe" not in cubelet("--version").stdout, reason="libhdf5 is not thread-safe"
)


@pytest.fixture(autouse=True)
def runs(in_empty_folder):
    """The first two take long."""
    os.mkdir("runs")
    for name, depth in zip(NAMES, (128, 96, 8, 8, 8), strict=True):
        write("runs/" + name, np.tile(field((8, 128, 128)), (depth // 8, 1, 1)))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def parts():
    return list(pathlib.Path().glob("packed/.*.cubelet-part"))


def start(threads):
    """Returns the supervisor and its worker's id, once that many outputs have begun."""
    words = f"compress -r runs -o packed/ --psnr 80 --json --threads {threads}".split()
    process = subprocess.Popen([PROGRAM, *words], stdout=subprocess.PIPE)
    wait_until(lambda: len(parts()) >= threads)
    return process, int(parts()[0].name.split("-")[1])


def statuses(process):
    return [json.loads(line)["status"] for line in process.communicate()[0].splitlines()]


def has_ended(process_id):
    try:
        return ") Z " in pathlib.Path(f"/proc/{process_id}/stat").read_text()
    except OSError:
        return True


def test_reports_keep_their_order_and_outputs_their_bytes():
    for threads in (1, 4):
        lines = reports(f"compress -r runs -o {threads}/ --abs 0.1 --threads {threads}")
        assert [line["input"] for line in lines] == ["runs/" + name for name in NAMES]
    for name in NAMES:
        assert pathlib.Path("1", name).read_bytes() == pathlib.Path("4", name).read_bytes()


@crashes
@pytest.mark.parametrize("cause", [signal.SIGSEGV, signal.SIGKILL])
def test_crash_fails_the_one_file_in_work_and_the_rest_go_on(cause):
    process, worker = start(threads=1)
    os.kill(worker, cause)
    assert statuses(process) == ["failed", "ok", "ok", "ok", "ok"]
    assert process.returncode == 1
    assert sorted(os.listdir("packed")) == NAMES[1:]


@crashes
@overlaps
def test_crash_among_several_files_blames_none_that_passes_alone():
    process, worker = start(threads=2)
    os.kill(worker, signal.SIGSEGV)
    assert statuses(process) == ["ok"] * 5
    assert sorted(os.listdir("packed")) == NAMES


def test_killing_the_supervisor_ends_its_worker():
    process, worker = start(threads=1)
    process.kill()
    assert statuses(process) == []
    wait_until(lambda: has_ended(worker))
    assert not list(pathlib.Path("packed").glob("*.h5"))


@overlaps
@pytest.mark.parametrize("target", ["supervisor", "worker"])
def test_stopping_either_process_removes_every_part_file(target):
    process, worker = start(threads=2)
    os.kill(worker if target == "worker" else process.pid, signal.SIGTERM)
    process.communicate()
    assert process.returncode == -signal.SIGTERM
    assert has_ended(worker)
    assert not parts()
