"""advise, --dry-run and --policy."""

import os
import pathlib
import subprocess

import h5py
import numpy as np
import pytest
from support import PROGRAM, SANITIZED, cubelet, datasets, field, names_here, reports, write

POLICY = """rel = "1%"   # the others
fill = [-9.5, 7]
[[dataset]]
match = "*/s*"
abs = 1e-3
[[dataset]]
match = "/g/sand"
lossless = true
[[dataset]]
match = "/g/heat"
per = 0
zeros = "loose"
access = "maps"
[[dataset]]
match = "/typo"
psnr = 60
"""


@pytest.fixture
def several():
    with h5py.File("run.h5", "w") as file:
        for name in ("data", "g/salt", "g/sand", "g/heat"):
            file[name] = np.round(field((12, 30, 40)), 1)
        file["map"] = field((50, 60))


def check_options(advice, source="run.h5", every=1):
    for option in advice["options"][::every]:
        cubelet(f"compress {source} -f -o packed.h5 --abs {option['bound']['value']}")
        real = (
            datasets("info packed.h5")["/data"] | datasets(f"compare {source} packed.h5")["/data"]
        )
        assert option["ratio"] == pytest.approx(real["ratio"], rel=0.15)
        assert option["psnr"] == pytest.approx(real["psnr"], abs=1)
        assert option["error_limit"] == pytest.approx(real["error_limit"], rel=0.01)


def test_advice_is_what_compress_gives_and_finds_the_noise(volume):
    advice = datasets("advise run.h5 -o advice.png")["/data"]
    check_options(advice, every=2)
    assert advice["noise"] == pytest.approx(0.05, rel=0.1)
    chosen = advice["options"][advice["suggested"]]
    assert advice["noise"] / 2 <= chosen["error_limit"] == advice["noise_bound"] <= advice["noise"]
    assert pathlib.Path("advice.png").read_bytes().startswith(b"\x89PNG")
    assert "-f" in cubelet("advise run.h5 -o advice.png", status=1).stderr


@pytest.mark.skipif(SANITIZED, reason="it is large")
def test_samples_stand_for_a_large_uneven_volume():
    values = field((200, 230, 260))
    values[:90] = 60
    values[150, 7, 9] = 400
    values[120:124, 200:] = -9e20
    write("run.h5", values, chunks=(1, 230, 260))
    (report,) = reports("advise run.h5")
    assert report["datasets"][0]["sampled"]
    assert "-9e+20" in report["warnings"][0]
    check_options(report["datasets"][0], every=4)
    (planned,) = reports("compress run.h5 --rel 1e-4 -n")
    (real,) = reports("compress run.h5 --rel 1e-4")
    assert planned["output_bytes"] == pytest.approx(real["output_bytes"], rel=0.15)
    assert planned["warnings"] == real["warnings"]


def test_samples_stand_for_a_volume_that_is_busy_in_one_small_place():
    """So many datasets share the allowance that a small one is sampled."""
    values = np.zeros((128, 128, 128), "f4")
    values[40:70, 20:75, 50:110] = np.random.default_rng(1).normal(size=(30, 55, 60))
    with h5py.File("run.h5", "w") as file:
        file["data"] = values
        for i in range(31):
            file[f"small{i}"] = field((12, 12, 12))
    planned = datasets("compress run.h5 --abs 0.01 -n")["/data"]["ratio"]
    real = datasets("compress run.h5 --abs 0.01")["/data"]["ratio"]
    assert planned == pytest.approx(real, rel=0.15)
    assert real > 80  # the noise's entropy allows 88


def test_advice_says_where_the_guards_would_tighten_a_bound():
    write("run.h5", 50 + field((3, 40, 50)) * np.float32([1, 1, 3e-3])[:, None, None])
    (report,) = reports("advise run.h5")
    assert "along axis 0" in report["datasets"][0]["options"][0]["tightened"][0]
    assert not cubelet(*report["command"].split()[1:]).stderr


def test_advised_command_survives_any_names():
    names = ["it's $(here)", "a*", "ab", "line\nbreak=abs:5"]
    with h5py.File("-odd name.h5", "w") as file:
        for scale, name in enumerate(names):
            file[name] = field((12, 30, 40)) * 10**scale
        file["labels"] = np.indices((12, 30, 40))[0].astype("u1")
    command = cubelet("advise", "--", "-odd name.h5").stdout.splitlines()[-1]
    path = os.path.dirname(PROGRAM) + ":" + os.environ["PATH"]
    subprocess.run(
        ["bash", "-c", command + " -o packed.h5"], env=os.environ | {"PATH": path}, check=True
    )
    found = datasets("info packed.h5")
    for scale, name in enumerate(names):
        assert 0.04 <= found["/" + name]["error_limit"] / 10**scale <= 0.05
    assert found["/labels"]["bound"]["kind"] == "lossless"


@pytest.mark.parametrize(
    "values",
    [
        np.zeros((20, 30, 40), "f4"),
        np.full((20, 30, 40), np.nan),
        field((20, 30, 40), "i2"),
        field((20, 30, 40)).astype("c8"),
        field((3, 5, 7, 20, 30)),
        field((1, 1, 5000)),
        np.where(field((20, 30, 40)) > 60, 1.7e308, -1.7e308),
    ],
)
def test_any_volume_gets_advice_that_can_be_followed(values):
    write("run.h5", values)
    (report,) = reports("advise run.h5 -o advice.png")
    cubelet(*report["command"].split()[1:], "--verify")


@pytest.mark.parametrize(
    "bound", ["--abs 0.1", "--psnr 60", "--ratio 9", "--rel 1e-3 --per 0", "--lossless"]
)
def test_dry_run_writes_nothing_and_foresees_the_result(several, bound):
    command = f"compress -r . -o ../{os.path.basename(os.getcwd())}-out/ --mirror {bound}"
    (planned,) = reports(command + " --dry-run --remove")
    assert names_here() == ["run.h5"]
    assert not os.path.exists(os.getcwd() + "-out")
    assert "expected" in cubelet(command + " -n").stdout.splitlines()[-1]
    (real,) = reports(command)
    assert planned["output_bytes"] == pytest.approx(real["output_bytes"], rel=0.1)
    assert planned["datasets"] == real["datasets"]
    assert planned["passed_over"][0]["note"] == "its rank is below 3; -d picks it"


@pytest.mark.parametrize("saved", [POLICY, "\ufeff" + POLICY.replace("\n", "\r\n")])
def test_policy_gives_each_dataset_its_last_match(several, saved):
    pathlib.Path("p.toml").write_bytes(saved.encode())
    found = datasets("compress run.h5 --policy p.toml -d /data=abs:2")
    assert {name: tuple(one["bound"].values()) for name, one in found.items()} == {
        "/data": ("abs", 2),
        "/g/heat": ("rel", 0.01),
        "/g/salt": ("abs", 1e-3),
        "/g/sand": ("lossless", 0),
    }
    assert found["/g/heat"]["per"] == 0
    assert datasets("info run.cbl.h5")["/g/heat"]["brick"][0] == 1
    assert "missing values" in found["/data"]["kept_exact"]
    assert list(datasets("compress run.h5 -f --policy p.toml -d /g/salt")) == ["/g/salt"]


def test_entry_that_matches_in_no_file_is_one_warning_at_the_end(several):
    pathlib.Path("p.toml").write_text(POLICY)
    write("other.h5", field((12, 30, 40)))
    command = "compress other.h5 run.h5 --policy p.toml --update"
    for _ in range(2):
        (said,) = cubelet(command).stderr.splitlines()
        assert "p.toml, line 14: '/typo' matched no dataset" in said
    pathlib.Path("p.toml").write_text(POLICY.replace("1e-3", "2e-3"))
    assert [line["status"] for line in reports(command)] == ["skipped", "ok"]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("rel = 1e-3\nabsolute = 2", 2, "unknown key"),
        ("\n\nrel = 1e-3 x", 3, ""),
        ("rel = 2", 1, "below 1"),
        ("abs = 1\nrel = 0.1", 2, "two bounds"),
        ("abs = [1]", 1, "one number"),
        ("abs = nan", 1, "finite"),
        ("lossless = 1", 1, "true or false"),
        ("abs = 1\n[dataset]\nmatch = 'a'", 2, "double brackets"),
        ("abs = 1\n[[dataset]]\nabs = 2", 2, "needs match"),
        ("[[dataset]]\nmatch = 'a'", 1, "no bound"),
        ("[[dataset]]\nmatch = 'a'\nabs = 1\nper = 0", 4, "rel or psnr"),
        ("abs = 1\n" + "a." * 9000 + "a = 1", 2, "limit"),
    ],
    ids=range(12),
)
def test_mistake_in_a_policy_names_its_line(volume, text, line, cause):
    pathlib.Path("p.toml").write_text(text)
    said = cubelet("compress run.h5 --policy p.toml", status=2).stderr
    assert f"p.toml, line {line}: " in said
    assert cause in said
