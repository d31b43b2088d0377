"""Files are opened in a worker process, several at once."""

import json
import os
import pathlib
import signal
import subprocess
import time

import h5py
import numpy as np
import pytest
from support import PROGRAM, SANITIZED, cubelet, field, flip, names_here, reports, write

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


def many_datasets():
    """Small ones of many kinds, with one among them that is too large to run beside others."""
    values = field((20, 40, 50))
    with h5py.File("many.h5", "w") as file:
        for i in range(4):
            group = file.create_group(f"step{i}")
            group["plain"] = values + i
            group.create_dataset("zipped", data=values.round(1), compression="gzip", fillvalue=7)
            group["flagged"] = np.where(values > 100, np.float32(1e20), values)
            group["noise"] = np.random.default_rng(i).integers(0, 256, values.shape, "u1")
            group["pairs"] = values + 1j * values[::-1]
            group.create_dataset("sparse", (60, 40, 50), "f4", chunks=values.shape)[:20] = values
            group["text"] = f"step {i}"
        file["step1/wide"] = np.zeros((128, 128, 128))


def test_datasets_of_one_file_give_the_same_bytes_and_reports_on_any_threads():
    many_datasets()
    seen = []
    for threads in (1, 4):
        commands = (
            "compress many.h5 -f -o packed.h5 --abs 0.2",
            "verify packed.h5",
            "decompress packed.h5 -f -o back.h5",
            "compare --strict many.h5 packed.h5",
            "compare --strict many.h5 back.h5",
        )
        lines = [reports(f"{words} --threads {threads} --memory 128M")[0] for words in commands]
        errors = [[one["max_error"] for one in line["datasets"]] for line in lines[3:]]
        said = [(line["datasets"], line["warnings"]) for line in lines[:3]]
        seen.append((said, errors, pathlib.Path("packed.h5").read_bytes()))
    assert seen[0] == seen[1]
    assert {"compressed", "copied"} == {one["action"] for one in seen[0][0][0][0]}
    assert sum("treated as missing" in text for text in seen[0][0][0][1]) == 4


def test_damage_among_many_datasets_names_its_own_and_leaves_no_output():
    many_datasets()
    cubelet("compress many.h5 -o packed.h5 --abs 0.2")
    with h5py.File("packed.h5") as file:
        brick = file["step2/plain"].id.get_chunk_info(0)
    flip("packed.h5", brick.byte_offset + brick.size // 2)
    done = cubelet("decompress packed.h5 -o back.h5 --threads 4", status=1)
    assert done.stderr.startswith("cubelet: packed.h5: dataset /step2/plain: region")
    assert names_here() == ["many.h5", "packed.h5", "runs"]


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
