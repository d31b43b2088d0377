"""Usage, messages and reports."""

import json
import os
import pathlib
import pty
import re
import subprocess

import h5py
import pytest
from support import PROGRAM, ROOT, cubelet, datasets, field, flip, names_here, round_trip


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("compress run.h5", "no bound"),
        ("compress run.h5 --rel 0,001", "0,001"),
        ("compress run.h5 --abs -1", "-1"),
        ("compress run.h5 --abs nan", "nan"),
        ("compress run.h5 --abs 1e999", "1e999"),
        ("compress run.h5 --abs 1 --rel 0.1", "two bounds"),
        ("compress run.h5 --abs 1 --abs 2", "more than once"),
        ("compress run.h5 --abs 1 --fast=no", "--fast"),
        ("compress run.h5 --abs 1 --fats", "fats"),
        ("compress run.h5 --abs 1 -force", "--force"),
        ("compress run.h5 --abs 1 -output=x.h5", "--output"),
        ("info run.h5 --threads 1,5", "1,5"),
        ("compress run.h5 -o --lossless", "--output"),
        ("compress run.h5 --abs", "abs"),
        ("compress run.h5 --ratio 0.5", "0.5"),
        ("compress run.h5 -d data=asb:1", "asb"),
        ("compress run.h5 --abs 1 --threads 0", "--threads"),
        ("compress run.h5 --abs 1 --memory 12Q", "12Q"),
        ("compress run.h5 --abs 1 --device gpu", "gpu"),
        ("compress run.h5 --abs 1 --brick 4096x4096x4096", "--brick"),
        ("compress run.h5 --abs 1 --shard 2/2", "--shard"),
        ("compress run.h5 --abs 1 --shape 4x4x4", "--type"),
        ("compress run.h5 other.h5 --abs 1 -o one.h5", "DIR/"),
        ("compress --abs 1", "no input"),
        ("decompress run.h5 -o x.h5 --region 5:2,:,:", "5:2"),
        ("compare run.h5", "two files"),
        ("squash run.h5", "squash"),
    ],
)
def test_wrong_usage_is_named_and_writes_nothing(volume, words, named):
    done = cubelet(words, status=2)
    assert named in done.stderr
    assert not done.stdout
    assert names_here() == ["run.h5"]


def test_every_option_is_in_the_manual_and_the_completion():
    commands = re.findall(r"^  ([a-z-]+)  +[A-Z]", cubelet("--help").stdout, re.MULTILINE)
    assert {"compress", "plugin-path"} < set(commands)
    manual = pathlib.Path(PROGRAM).with_name("cubelet.1")
    pages = [path.read_text().replace("\\-", "-") for path in (manual, ROOT / "docs/usage.md")]
    for command in commands:
        usage, examples = cubelet(f"{command} --help").stdout.split("Examples:")
        assert "cubelet" in examples
        for word in [command, *re.findall(r"--[a-z-]+", usage)]:
            assert all(word in page for page in pages), word
        script = f"""source {ROOT}/app/cli/cubelet.bash; COMP_WORDS=({PROGRAM} {command} --he)
                     COMP_CWORD=2; _cubelet; echo $COMPREPLY"""
        assert subprocess.check_output(["bash", "-c", script]) == b"--help\n"


def test_version_says_what_the_build_holds(volume):
    first, *rest = cubelet("--version").stdout.splitlines()
    assert re.fullmatch(r"cubelet \d+\.\d+\.\d+", first)
    parts = dict(line.split(": ") for line in rest)
    assert re.match(r"\d+\.\d+\.\d+", parts["libhdf5"])
    assert re.search(r"sm_\d+|none|native|all", parts["GPU architectures"])
    used = re.search(r"cpu \((\w+)\)", cubelet("compress run.h5 --abs 1 --device cpu").stdout)
    assert used[1] in parts["instruction sets"].split(", ")


def test_options_go_before_or_after_files_and_quiet_prints_nothing(volume):
    done = cubelet("--quiet compress --abs=1 run.h5 --threads 1")
    assert done.stdout + done.stderr == ""
    assert names_here() == ["run.cbl.h5", "run.h5"]


def test_reports_name_the_device(volume):
    for command in ("compress run.h5 --abs 1", "verify run.cbl.h5", "compare run.h5 run.cbl.h5"):
        assert " on cpu" in cubelet(command + " --device cpu").stdout


def test_absent_gpu_is_an_error_that_says_why(volume):
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    message = cubelet("compress run.h5 --abs 1 --device cuda", status=1, env=hidden).stderr
    assert re.search("CUDA|GPU|driver", message)
    assert names_here() == ["run.h5"]


def test_info_gives_blocks_by_mode_and_the_cache_for_one_layer(volume):
    round_trip("--abs 0.1 --brick 32x32x32")
    data = datasets("info packed.h5")["/data"]
    assert sum(data["blocks_by_mode"].values()) == data["bricks"] == 8
    assert data["rdcc_nbytes"] == 4 * 32**3 * 4


def test_odd_names_give_valid_json_and_a_clean_terminal():
    name = 'a "b"\x1b[2J\n\u009b名\udcff.h5'
    with h5py.File(name, "w") as file:
        file[b"\x1b]0;\x07\xff\xe5\x90\x8d"] = field((20, 20, 20))
    for words in (["compress", "--abs", "1", "-fo", "x.h5"], ["info"], ["info", "-d", "none"]):
        done = cubelet(*words, name, status=None)
        assert "名" in done.stdout + done.stderr
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()
        report = json.loads(cubelet(*words, name, "--json", status=None).stdout)
        assert report["input"] == name.replace("\udcff", "\ufffd")


def test_odd_attribute_names_survive_and_stay_text_in_a_message():
    name = 'a "b"\x1b[2J\n名'
    with h5py.File("run.h5", "w") as file:
        file["data"] = field((20, 20, 20))
        file["data"].attrs[name] = "on the heap"
    round_trip("--abs 1")
    with h5py.File("back.h5") as file:
        assert file["data"].attrs[name] == "on the heap"
    flip("run.h5", pathlib.Path("run.h5").read_bytes().index(b"GCOL"))
    done = cubelet("compress run.h5 --abs 1 --json", status=1)
    assert name in json.loads(done.stdout)["error"]
    assert 'attribute a "b"\\x1b[2J\\x0a名' in done.stderr


def test_progress_bar_shows_on_a_terminal_only(volume):
    assert not cubelet("compress run.h5 --abs 1").stderr
    screen, terminal = pty.openpty()
    subprocess.run([PROGRAM, "verify", "run.cbl.h5"], stderr=terminal, check=True)
    os.close(terminal)
    shown = os.read(screen, 4096)
    os.close(screen)
    assert b"% run.cbl.h5" in shown
    assert shown.endswith(b"\r\x1b[K")
