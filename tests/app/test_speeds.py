"""--fast, --turbo and --bound-only on the command line and in policies."""

import pathlib

import h5py
import pytest
from support import cubelet, datasets, field, read, reports, round_trip, worst_error, write

SHAPE = (40, 48, 56)


def first_brick(path, name="data"):
    with h5py.File(path) as file:
        return file[name].id.read_direct_chunk((0, 0, 0))[1]


@pytest.mark.parametrize("options", ["--turbo", "--turbo --bound-only", "--bound-only"])
def test_the_bound_holds_and_a_dry_run_foresees_the_size(options):
    values = field(SHAPE)
    write("run.h5", values)
    said = round_trip(f"--abs 0.01 --verify {options}")["/data"]
    assert 0 < worst_error(values, read("back.h5")) <= 0.01
    foreseen = datasets(f"compress run.h5 -n --abs 0.01 {options}")["/data"]
    assert foreseen["ratio"] == pytest.approx(said["ratio"], rel=0.1)


@pytest.mark.parametrize("command", ["compress run.h5", "filter-args"])
def test_two_speeds_are_refused(command):
    write("run.h5", field(SHAPE))
    done = cubelet(f"{command} --abs 1 --turbo --fast", status=2)
    assert "--fast and --turbo are two speeds" in done.stderr


def test_an_entry_overrules_the_command_line_and_that_the_top_of_a_policy():
    with h5py.File("run.h5", "w") as file:
        file["a"] = file["b"] = field(SHAPE)
    bricks = {}
    for speed in ("", "--fast", "--turbo"):
        cubelet(f"compress run.h5 -f -o packed.h5 --abs 0.01 {speed}")
        bricks[speed] = first_brick("packed.h5", "a")
    assert bricks[""] != bricks["--turbo"]
    pathlib.Path("policy.toml").write_text(
        'abs = 0.01\nturbo = true\nbound_only = false\n[[dataset]]\nmatch = "b"\nturbo = false\n'
    )
    for speed in ("", "--fast"):
        cubelet(f"compress run.h5 -f -o packed.h5 --policy policy.toml {speed}")
        assert first_brick("packed.h5", "a") == bricks[speed or "--turbo"]
        assert first_brick("packed.h5", "b") == bricks[""]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fast = true\nturbo = true", "line 3: turbo and fast are two speeds"),
        ('turbo = "yes"', "line 2: turbo takes true or false"),
        ("bound-only = 1", "line 2: bound-only takes true or false"),
    ],
)
def test_a_policy_with_a_bad_switch_is_refused(text, cause):
    write("run.h5", field(SHAPE))
    pathlib.Path("policy.toml").write_text(f"abs = 1\n{text}\n")
    assert cause in cubelet("compress run.h5 --policy policy.toml", status=2).stderr


def test_update_writes_again_when_a_switch_changes():
    write("run.h5", field(SHAPE))
    for options in ("", "--fast", "--turbo", "--turbo --bound-only"):
        command = f"compress run.h5 --abs 0.1 --update {options}"
        assert [reports(command)[0]["status"] for _ in range(2)] == ["ok", "skipped"]


def test_the_program_takes_the_widest_vectors_that_the_processor_has(volume):
    flags = set(pathlib.Path("/proc/cpuinfo").read_text().split())
    if not {"aes", "avx2", "bmi2", "fma"} <= flags:
        pytest.skip("the processor has no AVX2")
    has_avx512 = {"avx512f", "avx512vl", "avx512dq", "avx512bw"} <= flags
    said = cubelet("compress run.h5 --abs 1 --device cpu").stdout
    assert f"cpu ({'AVX3' if has_avx512 else 'AVX2'}" in said
