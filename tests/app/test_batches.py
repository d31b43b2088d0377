"""Many inputs, mirrored trees, and shards."""

import json
import os
import pathlib
import shutil
import subprocess

import h5py
import pytest
from support import PROGRAM, cubelet, field, read, reports, worst_error, write

NAMES = ["a.h5", "b.nc", "deep/c", "deep/er/d.h5", "e.h5"]


@pytest.fixture(autouse=True)
def tree(in_empty_folder):
    os.makedirs("runs/deep/er")
    for depth, name in zip((60, 30, 20, 10, 10), NAMES, strict=True):
        write("runs/" + name, field((depth, 20, 30)))
    pathlib.Path("runs/notes.txt").write_text("not a volume")
    os.symlink("..", "runs/deep/loop")


def files_in(folder):
    return sorted(
        str(p.relative_to(folder)) for p in pathlib.Path(folder).rglob("*") if p.is_file()
    )


def test_mirror_keeps_names_so_links_between_files_work():
    with h5py.File("runs/a.h5", "a") as file:
        file["linked"] = h5py.ExternalLink("deep/c", "data")
    done = cubelet("compress -r runs -o packed/ --abs 1")
    assert done.stdout.splitlines()[-1].startswith("5 files: 5 done")
    assert not done.stderr
    cubelet("decompress -r packed -o back/")
    assert files_in("packed") == files_in("back") == NAMES
    assert 0 < worst_error(read("back/a.h5", "linked"), read("runs/deep/c")) <= 1
    assert "-o DIR/" in cubelet("compress -r runs --abs 1").stderr


def test_default_names_go_there_and_back():
    cubelet("compress -r runs --abs 1")
    for name in NAMES:
        os.remove("runs/" + name)
    assert "deep/c.cbl" in files_in("runs")
    assert "b.cbl.nc" in files_in("runs")
    cubelet("decompress -r runs")
    assert set(NAMES) < set(files_in("runs"))


def test_bad_file_is_reported_and_the_rest_go_on():
    pathlib.Path("runs/b.nc").write_text("junk")
    lines = reports("compress -r runs absent.h5 -o packed/ --abs 1", status=1)
    assert [line["status"] for line in lines] == ["ok", "failed", "ok", "ok", "ok", "failed"]
    assert "not an HDF5" in lines[1]["error"]
    assert lines[0]["device"]


def test_skip_existing_resumes():
    cubelet("compress runs/a.h5 --abs 1")
    lines = reports("compress -r runs --abs 1 --skip-existing")
    assert [line["status"] for line in lines] == ["skipped", "ok", "ok", "ok", "ok"]


def test_shards_split_by_size():
    shares = [reports(f"compress -r runs -o runs/out/ --abs 1 --shard {i}/2") for i in (0, 1)]
    assert [len(share) for share in shares] == [2, 3]
    assert files_in("runs/out") == NAMES


def test_shard_auto_reads_slurm_and_needs_a_launcher():
    command = "compress -r runs -o packed/ --abs 1 --shard auto"
    assert "mpirun" in cubelet(command, status=2, env={}).stderr
    cubelet(command, env={"SLURM_PROCID": "1", "SLURM_NTASKS": "5", "SLURM_LOCALID": "1"})
    assert files_in("packed") == ["b.nc"]


@pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")
def test_mpirun_does_each_file_once():
    launcher = "mpirun --allow-run-as-root --oversubscribe -n 2".split()
    words = "compress -r runs -o packed/ --abs 1 --shard auto --json".split()
    output = subprocess.check_output([*launcher, PROGRAM, *words], timeout=60)
    done = sorted(json.loads(line)["input"] for line in output.splitlines())
    assert done == ["runs/" + name for name in NAMES]
    assert files_in("packed") == NAMES


def done_under(**variables):
    """The inputs that one process takes under these variables of Slurm's."""
    command = "compress -r runs -o packed/ --abs 1 --shard auto --json -n"
    done = cubelet(command, env={"SLURM_" + name: str(value) for name, value in variables.items()})
    return [json.loads(line)["input"].removeprefix("runs/") for line in done.stdout.splitlines()]


@pytest.mark.parametrize("step", [{}, {"STEP_ID": -5}, {"STEP_ID": 2**32 - 6}, {"STEPID": -5}])
def test_batch_script_does_every_file(step):
    assert done_under(JOB_ID=7, PROCID=0, NTASKS=4, **step) == NAMES


@pytest.mark.parametrize("ranks", [1, 2])
def test_job_array_shards_by_its_index_and_by_rank_within_it(ranks):
    array = {
        "ARRAY_TASK_MIN": 10,
        "ARRAY_TASK_MAX": 15,
        "ARRAY_TASK_STEP": 5,
        "ARRAY_TASK_COUNT": 2,
    }
    shares = [
        done_under(ARRAY_TASK_ID=task, STEP_ID=0, PROCID=rank, STEP_NUM_TASKS=ranks, **array)
        for task in (10, 15)
        for rank in range(ranks)
    ]
    assert all(shares)
    assert sorted(name for share in shares for name in share) == NAMES


def test_uneven_job_array_is_refused():
    array = {"ID": "3", "MIN": "1", "MAX": "7", "COUNT": "3"}
    variables = {"SLURM_ARRAY_TASK_" + name: value for name, value in array.items()}
    assert "evenly" in cubelet("verify -r runs --shard auto", status=2, env=variables).stderr


def inputs_under_slurm(**variables):
    environment = {"SLURM_" + name: str(value) for name, value in variables.items()}
    said = cubelet("compress -r runs --abs 1 -n --shard auto --json", env=environment).stdout
    return [json.loads(line)["input"] for line in said.splitlines()]


def test_an_evenly_spaced_list_is_a_job_array():
    array = {
        "ARRAY_TASK_" + name: value for name, value in [("MIN", 10), ("MAX", 30), ("COUNT", 3)]
    }
    shares = [inputs_under_slurm(ARRAY_TASK_ID=i, ARRAY_TASK_STEP=1, **array) for i in (10, 20, 30)]
    assert sorted(sum(shares, [])) == inputs_under_slurm(JOB_ID=5)


def test_the_one_shell_of_an_interactive_step_takes_every_file():
    step = {"JOB_ID": 5, "STEP_ID": 0, "PROCID": 0, "STEP_NUM_TASKS": 4}
    assert inputs_under_slurm(PTY_PORT=4000, **step) == inputs_under_slurm(JOB_ID=5)
    assert len(inputs_under_slurm(**step)) < len(inputs_under_slurm(JOB_ID=5))
