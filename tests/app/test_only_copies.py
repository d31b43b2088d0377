"""What --update may replace, and what --remove may delete."""

import mmap
import os
import pathlib
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from support import ROOT, cubelet, faults, field, preloads, read, reports, worst_error, write

SHAPE = (12, 20, 30)
UPDATE = "compress -r runs -o packed/ --abs 0.1 --mirror --update"
RESTORE = "decompress -r packed -o back/ --mirror --update"


@pytest.fixture(autouse=True)
def runs(in_empty_folder):
    os.mkdir("runs")
    fill("runs/a.h5", 0)


def fill(path, version):
    if path.endswith(".txt"):
        pathlib.Path(path).write_text("step 1\n" * (version + 1))
    else:
        write(path, field(SHAPE) + version)
    os.utime(path, (1e9, 1e9))


def refused(command, output, cause, **options):
    before = pathlib.Path(output).read_bytes()
    assert cause in cubelet(command, status=1, **options).stderr
    assert pathlib.Path(output).read_bytes() == before


@pytest.mark.parametrize("name", ["a.h5", "log.txt"])
@pytest.mark.parametrize("gone", ["removed", "deleted by hand", "linked elsewhere"])
def test_a_new_file_under_an_old_name_leaves_the_archive(name, gone):
    fill("runs/" + name, 0)
    if gone == "linked elsewhere":
        os.link("runs/" + name, "other")
    cubelet(UPDATE + ("" if gone == "deleted by hand" else " --remove"))
    if gone == "deleted by hand":
        os.remove("runs/" + name)
    if gone == "linked elsewhere":
        os.rename("other", "runs/" + name)
    fill("runs/" + name, 1)
    refused(UPDATE + " --remove", "packed/" + name, "only copy")
    assert os.path.exists("runs/" + name)
    cubelet(UPDATE + " -f")


def test_a_restored_file_does_not_replace_its_archive_with_a_looser_one():
    cubelet(UPDATE + " --remove")
    cubelet("decompress -r packed -o runs/ --mirror")
    assert reports(UPDATE)[0]["status"] == "skipped"
    refused(UPDATE.replace("0.1", "1"), "packed/a.h5", "only copy")


@preloads
@pytest.mark.parametrize(("lacking", "status"), [(1, 0), (2, 1)])
def test_an_edited_input_is_known_by_its_handle_or_not_at_all(lacking, status):
    options = {"env": faults(no_birth=lacking)}
    cubelet(UPDATE, **options)
    assert "skipped" in cubelet(UPDATE, **options).stdout
    fill("runs/a.h5", 1)
    cubelet(UPDATE, status=status, **options)


def test_an_output_of_an_earlier_release_is_not_replaced():
    os.mkdir("packed")
    shutil.copy(next((ROOT / "tests/conformance/v2/released").glob("*.h5")), "packed/a.h5")
    refused(UPDATE, "packed/a.h5", "only copy")


@pytest.mark.parametrize("change", ["dataset", "byte", "other format", "link"])
def test_an_output_that_someone_has_changed_stays(change):
    cubelet(UPDATE)
    output = pathlib.Path("packed/a.h5")
    if change == "dataset":
        with h5py.File(output, "a") as file:
            file["analysis"] = [1, 2]
    elif change == "byte":
        output.write_bytes(output.read_bytes().replace(b"data", b"date", 1))
    elif change == "other format":
        output.write_bytes(b"CDF\x01" + bytes(28))
    else:
        output.rename("elsewhere.h5")
        output.symlink_to("../elsewhere.h5")
    fill("runs/a.h5", 1)
    refused(UPDATE, output, "use -f")


def test_restored_files_follow_their_archive_unless_they_were_worked_on():
    fill("runs/b.h5", 0)
    fill("runs/log.txt", 0)
    cubelet(UPDATE)
    cubelet(RESTORE)
    with h5py.File("back/b.h5", "a") as file:
        file["data"][0] = 7
    os.utime("back/b.h5", (1e9, 1e9))
    for name in ("a.h5", "b.h5", "log.txt"):
        fill("runs/" + name, 1)
    cubelet(UPDATE)
    refused(RESTORE, "back/b.h5", "has been changed")
    assert worst_error(read("back/a.h5"), field(SHAPE) + 1) <= 0.1
    assert pathlib.Path("back/log.txt").read_text().count("step") == 2


def test_a_link_with_another_text_stays():
    os.symlink("a.h5", "runs/latest")
    cubelet(UPDATE + " --remove")
    os.symlink("b.h5", "runs/latest")
    cubelet(UPDATE + " --remove", status=1)
    assert (os.readlink("packed/latest"), os.readlink("runs/latest")) == ("a.h5", "b.h5")


def test_writes_through_a_mapping_are_seen_and_keep_the_input():
    pathlib.Path("runs/state").write_bytes(b"old")
    with open("runs/state", "r+b") as file:
        mapped = mmap.mmap(file.fileno(), 0)
    mapped[0] = ord("O")
    assert "open for writing" in cubelet(UPDATE + " --remove", status=1).stderr
    mapped[:] = b"new"
    mapped.close()
    cubelet(UPDATE)
    assert pathlib.Path("packed/state").read_bytes() == b"new"


def test_a_reader_does_not_keep_an_input():
    with open("runs/a.h5", "rb"):
        cubelet(UPDATE + " --remove")
    assert os.listdir("runs") == []


@preloads
def test_across_nfs_only_files_that_have_been_quiet_go():
    pathlib.Path("runs/fresh").write_text("a minute ago")
    with open("runs/open", "w"):
        os.utime("runs/open", (1e9, 1e9))
        said = cubelet(UPDATE + " --remove", status=1, env=faults(nfs=1)).stderr
    assert sorted(os.listdir("runs")) == ["fresh", "open"]
    assert "last 60 minutes" in said


@pytest.mark.parametrize("holder", ["runs/master.h5", "master.h5", "locked", "symbolic"])
def test_a_file_outside_the_batch_keeps_what_it_links_to(holder):
    path = holder if holder.endswith(".h5") else "runs/master.h5"
    with h5py.File(path, "w") as file:
        if holder == "symbolic":
            os.symlink("a.h5", "runs/latest")
        else:
            file["there"] = h5py.ExternalLink("a.h5" if "/" in path else "runs/a.h5", "data")
        file.flush() if holder == "locked" else file.close()
        said = cubelet("compress runs/a.h5 --abs 0.1 --remove", status=1).stderr
    assert "links to it" in said
    assert os.path.exists("runs/a.h5")


def test_an_idle_policy_entry_keeps_the_inputs_unless_an_earlier_output_matches():
    policy = 'abs = 1\n[[dataset]]\nmatch = "/Mask"\nlossless = true\n'
    pathlib.Path("p.toml").write_text(policy)
    command = "compress -r runs -o packed/ --policy p.toml --update --remove"
    assert "'/Mask' (p.toml, line 2)" in cubelet(command, status=1).stderr
    assert os.listdir("runs") == ["a.h5"]
    with h5py.File("b.h5", "w") as file:
        file["Mask"] = np.zeros(SHAPE)
    cubelet("compress b.h5 -o packed/ --policy p.toml --remove")
    cubelet(command)
    assert os.listdir("runs") == []


@pytest.mark.parametrize("kind", ["symbolic", "external"])
def test_a_link_out_of_the_mirror_fails_the_proof(kind):
    write("outside.h5", field(SHAPE))
    if kind == "symbolic":
        os.symlink("../outside.h5", "runs/link")
    else:
        with h5py.File("runs/a.h5", "a") as file:
            file["there"] = h5py.ExternalLink("../outside.h5", "data")
    cubelet(UPDATE + " --verify")
    deeper = UPDATE.replace("packed/", "far/packed/")
    lines = reports(deeper + " --verify", status=1)
    assert [line for line in lines if line["status"] == "failed" and "verified" not in line]
    assert "leads nowhere" in cubelet("compare -r --strict runs far/packed", status=1).stderr


def test_a_link_that_works_only_from_the_working_folder_fails_the_proof():
    with h5py.File("runs/master.h5", "w") as file:
        file["there"] = h5py.ExternalLink("a.h5", "data")
    done = cubelet("compress master.h5 -o ../master.h5 --abs 1 --verify", status=1, cwd="runs")
    assert "dangling" in done.stderr


def test_shards_verify_links_to_outputs_that_are_yet_to_come():
    with h5py.File("runs/master.h5", "w") as file:
        file["there"] = h5py.ExternalLink("a.h5", "data")
    for order in ("01", "10"):
        subprocess.check_call(["rm", "-rf", "packed"])
        for shard in order:
            cubelet(f"{UPDATE} --verify --shard {shard}/2")


def test_nothing_is_archived_through_a_link_that_an_earlier_run_left():
    os.mkdir("scratch")
    fill("scratch/t.txt", 0)
    os.symlink(os.path.abspath("scratch"), "runs/results")
    os.symlink(os.path.abspath("scratch/t.txt"), "runs/t.txt")
    cubelet(UPDATE + " --remove")
    shutil.copytree("scratch", "runs/results")
    shutil.copy2("scratch/t.txt", "runs/t.txt")
    fill("runs/results/new.h5", 1)
    assert "symbolic link" in cubelet(UPDATE + " --remove", status=1).stderr
    assert os.listdir("scratch") == ["t.txt"] and os.path.exists("runs/t.txt")
    assert sorted(os.listdir("runs/results")) == ["new.h5", "t.txt"]


def test_the_archive_of_a_removed_link_is_an_only_copy():
    command = "compress -r runs -o packed/ --abs 0.1 --update --remove"
    fill("job.h5", 0)
    os.symlink("../job.h5", "runs/b.h5")
    cubelet(command)
    with h5py.File("job.h5", "a") as file:
        file["data"][...] += 3
    os.symlink("../job.h5", "runs/b.h5")
    refused(command, "packed/b.h5", "only copy")


def test_an_input_stays_if_an_earlier_output_links_to_it():
    os.mkdir("runs/views")
    with h5py.File("runs/views/master.h5", "w") as file:
        file["part"] = h5py.ExternalLink(os.path.abspath("runs/a.h5"), "data")
    cubelet("compress -r runs/views -o packed/views/ --abs 0.1 --mirror --remove")
    assert "links to it" in cubelet(UPDATE + " --remove", status=1).stderr
    assert np.array_equal(read("packed/views/master.h5", "part"), field(SHAPE))


def test_a_proof_that_failed_on_a_link_fails_again():
    os.mkdir("deep")
    os.symlink("a.h5", "runs/good.h5")
    fill("outside.h5", 0)
    with h5py.File("runs/master.h5", "w") as file:
        file["part"] = h5py.ExternalLink("../outside.h5", "data")
    for _ in range(2):
        said = cubelet(UPDATE.replace("packed/", "deep/packed/") + " --verify", status=1).stderr
        assert said.count("dangling") == 1
