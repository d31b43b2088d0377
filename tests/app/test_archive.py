"""Mirroring a folder, proving the outputs, resuming, and deleting the inputs."""

import fcntl
import json
import os
import pathlib
import shutil
import signal
import subprocess

import h5py
import numpy as np
import pytest
from support import cubelet, faults, field, flip, preloads, read, reports, worst_error, write

PACK = "compress -r runs -o packed/ --abs 0.1"
ARCHIVE = PACK + " --mirror --update --remove"
SHAPE = (12, 20, 30)


@pytest.fixture(autouse=True)
def runs(in_empty_folder):
    os.makedirs("runs/deep/empty")
    write("runs/a.h5", field(SHAPE))
    write("runs/deep/b.h5", field(SHAPE) + 1)
    pathlib.Path("runs/notes.txt").write_text("run 12")


def names_in(folder):
    paths = pathlib.Path(folder).rglob("*")
    return sorted(str(p.relative_to(folder)) for p in paths if p.is_symlink() or not p.is_dir())


def statuses(command, status=0):
    lines = reports(command, status)
    return {line["input"].split("/", 1)[1]: line["status"] for line in lines}


def link(holder, name, target):
    with h5py.File(holder, "a") as file:
        file[name] = h5py.ExternalLink(target, "data")


def test_mirror_goes_there_and_back_with_everything():
    os.symlink("a.h5", "runs/latest.h5")
    os.symlink("nowhere", "runs/dangling")
    os.symlink("deep", "runs/shortcut")
    np.save("runs/array.npy", field(SHAPE))
    np.save("runs/records.npy", np.zeros(3, "i4,f4"))
    pathlib.Path("runs/classic.nc").write_bytes(b"CDF\x01" + bytes(28))
    with open("runs/sparse", "wb") as file:
        file.truncate(1 << 26)
    os.chmod("runs/notes.txt", 0o550)
    dated = ["a.h5", "array.npy", "notes.txt", "latest.h5", "deep", "deep/empty"]
    for name in dated:
        os.utime("runs/" + name, ns=(0, 10**18 + 5), follow_symlinks=False)
    subprocess.check_call(["cp", "-a", "runs", "original"])
    cubelet(ARCHIVE)
    assert names_in("runs") == []
    cubelet("compare -r --strict original packed")
    cubelet("decompress -r packed -o back/ --mirror")
    assert names_in("back") == names_in("original")
    assert {os.lstat("back/" + name).st_mtime_ns for name in dated} == {10**18 + 5}
    assert os.readlink("back/shortcut") == "deep"
    assert os.stat("back/notes.txt").st_mode & 0o777 == 0o550
    assert os.stat("back/sparse").st_blocks <= os.stat("original/sparse").st_blocks + 8
    assert 0 < worst_error(np.load("back/array.npy"), field(SHAPE)) <= 0.1
    assert 0 < worst_error(read("back/latest.h5"), field(SHAPE)) <= 0.1


def test_mirror_needs_a_folder_and_one_way_to_resume():
    assert "-o DIR/" in cubelet("compress -r runs --abs 1 --mirror", status=2).stderr
    cubelet(PACK + " --update --skip-existing", status=2)


@pytest.mark.parametrize(
    "change",
    [
        lambda: os.remove("packed/notes.txt"),
        lambda: flip("packed/notes.txt", 2),
        lambda: os.rmdir("packed/deep/empty"),
        lambda: pathlib.Path("packed/extra").touch(),
        lambda: (os.remove("packed/latest"), os.symlink("a.h5", "packed/latest")),
        lambda: (
            os.remove("packed/notes.txt"),
            os.symlink("../runs/notes.txt", "packed/notes.txt"),
        ),
    ],
)
def test_only_strict_comparison_of_folders_sees_other_files(change):
    os.symlink("notes.txt", "runs/latest")
    cubelet(PACK + " --mirror")
    cubelet("compare -r --strict runs packed")
    change()
    cubelet("compare -r runs packed")
    cubelet("compare -r --strict runs packed", status=1)


def test_comparison_of_folders_fails_on_an_absent_volume_or_on_none():
    cubelet(PACK)
    os.remove("packed/deep/b.h5")
    assert "runs/deep/b.h5" in cubelet("compare -r runs packed", status=1).stderr
    assert "nothing was compared" in cubelet("compare -r runs/deep/empty packed", status=1).stderr
    cubelet("compare -r runs runs/", status=2)


def test_strict_comparison_holds_a_restored_file_to_its_recorded_loss():
    cubelet("compress runs/a.h5 -o packed.h5 --abs 0.1")
    cubelet("decompress packed.h5 -o back.h5")
    cubelet("compare --strict runs/a.h5 back.h5")
    cubelet("compare --strict back.h5 runs/a.h5")
    cubelet("compare --strict runs/deep/b.h5 back.h5", status=1)
    cubelet("decompress packed.h5 -o bare.h5 --no-record")
    assert "no bound is recorded" in cubelet("compare --strict runs/a.h5 bare.h5", status=1).stderr


def touch_keeping_time(path, values):
    before = os.stat(path)
    with h5py.File(path, "a") as file:
        file["data"][...] = values
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda: os.truncate("packed/a.h5", 0),
        lambda: os.truncate("packed/a.h5", os.path.getsize("packed/a.h5") - 5),
        lambda: flip("packed/a.h5", os.path.getsize("packed/a.h5") - 200),
        lambda: write("runs/a.h5", field(SHAPE) + 5),
        lambda: touch_keeping_time("runs/a.h5", field(SHAPE) + 5),
        lambda: cubelet("compress runs/a.h5 -f -o packed/a.h5 --abs 0.1 --fast"),
    ],
)
def test_update_redoes_only_what_is_not_current(change):
    cubelet(PACK + " --mirror")
    change()
    command = PACK + " --mirror --update"
    assert statuses(command) == {"a.h5": "ok", "deep/b.h5": "skipped", "notes.txt": "skipped"}
    assert set(statuses(command).values()) == {"skipped"}
    cubelet("compare -r --strict runs packed")


def test_update_skips_files_that_were_only_copied_or_had_their_mode_changed():
    write("runs/flat.h5", np.arange(9))
    cubelet("compress runs/a.h5 -o runs/again.h5 --abs 1")
    cubelet(PACK + " --mirror")
    os.chmod("runs/a.h5", 0o600)
    assert set(statuses(PACK + " --mirror --update").values()) == {"skipped"}


def test_update_restores_again_but_spares_a_file_that_is_not_its_own():
    cubelet(PACK + " --mirror")
    restore = "decompress -r packed -o back/ --mirror --update"
    cubelet(restore)
    assert set(statuses(restore).values()) == {"skipped"}
    os.truncate("back/a.h5", 100)
    pathlib.Path("packed/notes.txt").write_text("run 13")
    assert statuses(restore) == {"a.h5": "ok", "deep/b.h5": "skipped", "notes.txt": "ok"}
    for command, theirs in ((restore, "back/a.h5"), (PACK + " --update", "packed/a.h5")):
        os.remove(theirs)
        write(theirs, field(SHAPE) + 7)
        assert "use -f" in cubelet(command, status=1).stderr
        assert np.array_equal(read(theirs), field(SHAPE) + 7)


@pytest.mark.parametrize("way", ["array", "glob", "link", "sidecar"])
def test_update_spares_the_archive_of_a_file_of_another_path(way):
    command, archive = ARCHIVE, "packed/a.h5"
    if way == "link":
        os.symlink("deep", "runs/current")
    cubelet(ARCHIVE)
    if way == "array":
        np.save("runs/a.npy", field(SHAPE))
    elif way == "glob":
        write("runs/deep/a.h5", field(SHAPE) + 3)
        command = ARCHIVE.replace("runs", "runs/deep/a.h5")
    elif way == "link":
        os.mkdir("runs/current")
        write("runs/current/b.h5", field(SHAPE) + 3)
        archive = "packed/deep/b.h5"
    else:
        pathlib.Path("runs/deep/notes.txt").write_text("another run")
        command, archive = ARCHIVE.replace("runs", "runs/deep"), "packed/notes.txt"
    before, inputs = pathlib.Path(archive).read_bytes(), names_in("runs")
    why = "is a symbolic link" if way == "link" else "only copy of an earlier file"
    assert why in cubelet(command, status=1).stderr
    assert (pathlib.Path(archive).read_bytes(), names_in("runs")) == (before, inputs)
    cubelet(command + " -f", status=int(way == "link"))
    assert (pathlib.Path(archive).read_bytes() == before) == (way == "link")


def test_update_follows_a_project_that_has_moved():
    cubelet(PACK + " --mirror")
    os.rename("runs", "moved")
    command = "compress -r moved -o packed/ --mirror --update"
    assert set(statuses(command + " --abs 0.1").values()) == {"skipped"}
    assert statuses(command + " --abs 0.2")["a.h5"] == "ok"


def test_update_spares_other_files_that_it_did_not_write():
    os.symlink("a.h5", "runs/latest")
    pathlib.Path("runs/log").write_text("step 1, step 2")
    os.mkdir("packed")
    for name, text in (("notes.txt", "mine"), ("latest", "mine"), ("log", "step 1")):
        pathlib.Path("packed", name).write_text(text)
    found = statuses(PACK + " --mirror --update", 1)
    assert (found["notes.txt"], found["latest"], found["log"]) == ("failed",) * 3
    assert pathlib.Path("packed/notes.txt").read_text() == "mine"
    assert pathlib.Path("packed/latest").read_text() == "mine"
    cubelet(PACK + " --mirror --update -f")
    cubelet("compare -r --strict runs packed")


def test_remove_keeps_an_input_whose_skipped_output_has_other_settings():
    cubelet(PACK)
    tighter = "compress -r runs -o packed/ --lossless --skip-existing"
    cubelet(tighter)
    assert "these settings" in cubelet(tighter + " --remove", status=1).stderr
    assert names_in("runs") == ["a.h5", "deep/b.h5", "notes.txt"]


def test_mirror_keeps_arrays_of_low_rank_exact_unless_they_are_picked():
    ids = np.random.default_rng(1).permutation(9000) * 7
    np.save("runs/ids.npy", ids)
    for pattern, exact in (("", True), (" -d data=abs:60", False)):
        cubelet("compress -r runs -o packed/ --rel 1e-3 --mirror --update" + pattern)
        cubelet("decompress packed/ids.h5 -f -o ids.npy")
        assert np.array_equal(np.load("ids.npy"), ids) == exact


def test_mirror_copies_files_that_only_look_like_arrays():
    subprocess.check_call(["tar", "-C", "runs", "-cf", "runs/old.tar", "a.h5", "notes.txt"])
    pathlib.Path("runs/._a.h5").write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X" + bytes(99))
    with open("runs/two.npy", "wb") as file:
        np.save(file, field(SHAPE))
        np.save(file, field(SHAPE))
    cubelet(PACK + " --mirror")
    cubelet("compare -r --strict runs packed")
    cubelet("decompress -r packed -o back/ --mirror")
    for name in ("old.tar", "._a.h5", "two.npy"):
        assert pathlib.Path("back", name).read_bytes() == pathlib.Path("runs", name).read_bytes()


@pytest.mark.parametrize("second", ["--abs 0.01", "--psnr 80", "--rel 1e-4 --per 0", "--lossless"])
def test_the_first_original_is_held_to_the_sum_of_all_trips(second):
    cubelet("compress runs/a.h5 -o one.h5 --abs 0.5")
    cubelet("decompress one.h5 -o back.h5")
    cubelet("compress back.h5 -o two.h5 " + second)
    for original in ("runs/a.h5", "back.h5"):
        cubelet(f"compare --strict {original} two.h5")
    cubelet("compare runs/deep/b.h5 two.h5", status=1)
    touch_keeping_time("back.h5", read("back.h5") + 0.1)
    cubelet("compare back.h5 two.h5", status=1)


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_skip_existing_reports_a_cut_output(kept):
    cubelet(PACK)
    os.truncate("packed/a.h5", int(os.path.getsize("packed/a.h5") * kept))
    assert statuses(PACK + " --skip-existing", 1) == {"a.h5": "failed", "deep/b.h5": "skipped"}


def test_remove_proves_an_output_that_it_skips():
    cubelet(PACK)
    shutil.copy("packed/deep/b.h5", "packed/a.h5")
    lines = reports(PACK + " --skip-existing --remove", status=1)
    assert [line["removed"] for line in lines] == [False, True]
    assert names_in("runs") == ["a.h5", "notes.txt"]


def test_remove_keeps_raw_storage_until_it_is_taken_in():
    field(SHAPE).tofile("runs/values.bin")
    with h5py.File("runs/raw.h5", "w") as file:
        file.create_dataset("data", SHAPE, "f4", external=[("values.bin", 0, h5py.h5f.UNLIMITED)])
    assert "lie in values.bin" in cubelet(ARCHIVE, status=1).stderr
    assert names_in("runs") == ["raw.h5", "values.bin"]
    cubelet(ARCHIVE + " -d /data")
    assert names_in("runs") == []


def test_remove_takes_linked_files_if_the_outputs_keep_the_links():
    link("runs/a.h5", "there", "deep/b.h5")
    link("runs/deep/b.h5", "back", "../a.h5")
    cubelet(PACK + " --remove")
    assert names_in("runs") == ["notes.txt"]


@pytest.mark.parametrize("way", ["default names", "absolute", "holder fails", "virtual"])
def test_remove_leaves_no_link_dangling(way):
    command = PACK if way in ("absolute", "holder fails") else "compress -r runs --abs 0.1"
    if way == "virtual":
        with h5py.File("runs/a.h5", "a") as file:
            layout = h5py.VirtualLayout(SHAPE, "f4")
            layout[...] = h5py.VirtualSource("deep/b.h5", "data", SHAPE)
            file.create_virtual_dataset("there", layout)
    else:
        link(
            "runs/a.h5",
            "there",
            os.path.abspath("runs/deep/b.h5") if way == "absolute" else "deep/b.h5",
        )
    if way == "holder fails":
        os.makedirs("packed/a.h5")
    assert statuses(command + " --remove", 1) == {"a.h5": "failed", "deep/b.h5": "failed"}
    assert np.array_equal(read("runs/a.h5", "there"), field(SHAPE) + 1)


def test_remove_keeps_a_file_that_a_writer_has_locked():
    with open("runs/notes.txt") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert "open for writing" in cubelet(ARCHIVE, status=1).stderr
    assert names_in("runs") == ["notes.txt"]


def test_shards_that_start_one_after_another_remove_everything():
    for i in range(9):
        shutil.copy("runs/a.h5", f"runs/{i}.h5")
    names = names_in("runs")
    for i in range(3):
        cubelet(f"{ARCHIVE} --shard {i}/3")
    assert (names_in("runs"), names_in("packed")) == ([], names)


@preloads
def test_output_that_the_disk_spoils_gets_no_name_and_the_input_stays():
    names = names_in("runs")
    said = cubelet(ARCHIVE, status=1, env=faults(spoil=3)).stderr
    assert said.count("does not pass its check") == 3
    assert (names_in("runs"), names_in("packed")) == (names, [])


@preloads
def test_input_that_changes_after_its_proof_stays():
    done = cubelet("compress runs/a.h5 --abs 1 --remove", status=1, env=faults(append="runs/a.h5"))
    assert "has changed" in done.stderr
    assert os.path.exists("runs/a.h5")


@preloads
@pytest.mark.parametrize("number", [37, 524])
def test_file_system_without_locks_or_hard_links_serves(number):
    shutil.copytree("runs", "original")
    cubelet(ARCHIVE, env=faults(errno=number))
    cubelet("compare -r --strict original packed", env=faults(errno=number))
    assert names_in("runs") == []


@preloads
def test_kill_at_any_step_leaves_each_input_or_a_proved_output():
    link("runs/a.h5", "there", "deep/b.h5")
    os.symlink("a.h5", "runs/latest")
    os.rename("runs", "original")
    for step in range(1, 1000):
        shutil.rmtree("runs", ignore_errors=True)
        shutil.rmtree("packed", ignore_errors=True)
        shutil.copytree("original", "runs", symlinks=True)
        done = cubelet(ARCHIVE, status=None, env=faults(kill_at=step), start_new_session=True)
        if done.returncode == 0:
            break
        assert done.returncode == -signal.SIGKILL
        if os.path.exists("runs/a.h5"):
            assert os.path.exists("runs/deep/b.h5")
        if names_in("runs") != names_in("original"):
            said = cubelet("compare -r --strict original packed --json", status=None).stdout
            lines = map(json.loads, said.splitlines())
            proved = {line["input"].split("/", 1)[1] for line in lines if line["status"] == "ok"}
            assert proved | set(names_in("runs")) == set(names_in("original"))
        cubelet(ARCHIVE)
        assert (names_in("runs"), names_in("packed")) == ([], names_in("original"))
        cubelet("compare -r --strict original packed")
    assert 30 < step < 999


def test_summary_lists_failures_and_counts_routine_warnings():
    for i in range(4):
        write(f"runs/flat{i}.h5", np.arange(9))
    pathlib.Path("runs/junk.h5").write_text("junk")
    done = cubelet(PACK, status=1)
    assert done.stdout.splitlines()[-2].startswith("failed: runs/junk.h5: is not an HDF5")
    assert done.stderr.count("nothing to compress") == 2
    assert "4 files had" in done.stderr
    assert sum(len(line["warnings"]) for line in reports(PACK + " -f", status=1)) == 4
