"""Owners, permissions, times and extended attributes, and who can read an output."""

import os
import pathlib
import shutil
import struct
import subprocess
import tempfile

import pytest
from support import PROGRAM, cubelet, faults, field, preloads, write

ACCESS, INHERITED = "system.posix_acl_access", "system.posix_acl_default"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


@pytest.fixture(autouse=True)
def runs(monkeypatch):
    """In a folder that every user may enter, which pytest's is not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o777)
        monkeypatch.chdir(folder)
        os.makedirs("runs/deep")
        write("runs/deep/a.h5", field((12, 20, 30)))
        pathlib.Path("runs/notes.txt").write_text("run 12")
        subprocess.check_call(["chmod", "-R", "a+rX", "runs"])
        yield


def acl(user, rights=4, group=0, others=0):
    entries = [(1, 7, -1), (2, rights, user), (4, group, -1), (16, 7, -1), (32, others, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def readers(path):
    def can_read(user, group):
        words = ["head", "-c1", path]
        done = subprocess.run(words, user=user, group=group, extra_groups=[], capture_output=True)
        return done.returncode == 0

    return {(user, group) for user in (1001, 1002) for group in (0, 2001) if can_read(user, group)}


@pytest.mark.parametrize("name", ["deep/a.h5", "notes.txt", "deep"])
def test_attributes_times_and_owners_go_there_and_back(name):
    path = "runs/" + name
    os.setxattr(path, "user.doi", b"10.5555/\0\xff")
    if os.geteuid() == 0:
        os.chown(path, 1001, 2001)
    os.chmod(path, 0o750)
    os.utime(path, ns=(0, 10**18 + 5))
    before = os.stat(path)
    cubelet("compress -r runs -o packed/ --abs 1 --mirror --remove")
    cubelet("decompress -r packed -o back/ --mirror")
    for folder in ("packed/", "back/"):
        after = os.stat(folder + name)
        assert os.getxattr(folder + name, "user.doi") == b"10.5555/\0\xff"
        for part in ("st_uid", "st_gid", "st_mode", "st_mtime_ns"):
            assert getattr(after, part) == getattr(before, part)


def test_an_output_that_is_left_takes_over_what_its_input_has_got_since():
    command = "compress -r runs -o packed/ --abs 1 --mirror --update"
    cubelet(command)
    for name in ("deep/a.h5", "notes.txt"):
        os.setxattr("runs/" + name, "user.doi", b"1")
        os.chmod("runs/" + name, 0o600)
    assert "2 skipped" in cubelet(command + " --remove").stdout
    for name in ("deep/a.h5", "notes.txt"):
        assert os.getxattr("packed/" + name, "user.doi") == b"1"
        assert os.stat("packed/" + name).st_mode & 0o777 == 0o600


@preloads
def test_an_attribute_that_cannot_be_kept_fails_the_proof():
    os.setxattr("runs/deep/a.h5", "user.doi", b"1")
    for option, status in (("", 0), ("--verify", 1), ("--remove", 1)):
        done = cubelet(
            f"compress runs/deep/a.h5 --abs 1 -f {option}", status=status, env=faults(no_xattr=1)
        )
        assert "lacks its extended attribute user.doi" in done.stderr
    assert os.path.exists("runs/deep/a.h5")


def private_folder():
    os.chmod("runs/deep", 0o700)


def private_top():
    os.chmod("runs", 0o700)


def folder_of_a_group():
    os.chown("runs/deep", 0, 2001)
    os.chmod("runs/deep", 0o750)


def folder_with_a_list():
    os.setxattr("runs/deep", ACCESS, acl(1001, 5))


def file_of_a_group():
    os.chown("runs/deep/a.h5", 0, 2001)
    os.chmod("runs/deep/a.h5", 0o640)


def user_shut_out():
    os.setxattr("runs/deep/a.h5", ACCESS, acl(1001, 0, 4, 4))


def list_that_outputs_inherit():
    os.chmod("runs/deep/a.h5", 0o640)
    os.setxattr("packed", INHERITED, acl(1002, 7))


@as_root
@pytest.mark.parametrize(
    "restrict",
    [
        private_folder,
        private_top,
        folder_of_a_group,
        folder_with_a_list,
        file_of_a_group,
        user_shut_out,
        list_that_outputs_inherit,
    ],
)
def test_no_one_reads_an_output_who_cannot_read_its_input(restrict):
    os.mkdir("packed")
    restrict()
    allowed = readers("runs/deep/a.h5")
    assert len(allowed) < 4
    for command, output in [
        ("compress -r runs -o packed/ --abs 1", "packed/deep/a.h5"),
        ("compress -r runs -o packed/new/ --abs 1 --mirror --verify", "packed/new/deep/a.h5"),
        ("compress runs/deep/a.h5 -o packed/one.h5 --abs 1", "packed/one.h5"),
        ("decompress packed/new/deep/a.h5 -o packed/one.npy", "packed/one.npy"),
        ("preview runs/deep/a.h5 -o packed/one.png", "packed/one.png"),
        ("advise runs/deep/a.h5 -o packed/two.png", "packed/two.png"),
    ]:
        cubelet(command, umask=0)
        assert readers(output) <= allowed
    assert readers("packed/new/deep/a.h5") == allowed


@as_root
def test_a_folder_that_holds_older_outputs_is_never_opened_wider():
    private_folder()
    command = "compress -r runs -o packed/ --abs 1 --mirror --update --remove"
    cubelet(command)
    os.chmod("runs/deep", 0o755)
    cubelet(command)
    assert readers("packed/deep/a.h5") == set()


@as_root
@preloads
def test_a_user_who_cannot_keep_the_owner_or_the_group_removes_nothing():
    subprocess.check_call(["chmod", "-R", "a+w", "runs"])
    os.chown("runs/deep/a.h5", 1001, 2001)
    os.chmod("runs/deep/a.h5", 0o640)
    words = [shutil.copy(PROGRAM, "./cubelet"), *"compress -r runs -o packed/ --abs 1".split()]
    options = {"user": 1001, "group": 0, "extra_groups": [], "capture_output": True, "text": True}
    done = subprocess.run([*words, "--mirror", "--remove"], **options)
    assert done.returncode == 1
    assert "lacks its owner" in done.stderr and "lacks its group" in done.stderr
    assert os.path.exists("runs/deep/a.h5") and os.path.exists("runs/notes.txt")
    assert readers("packed/deep/a.h5") <= readers("runs/deep/a.h5")


@as_root
def test_a_read_only_output_takes_marks_and_new_attributes():
    command = "compress -r runs -o packed/ --abs 1 --mirror --update"
    os.chmod("runs/deep/a.h5", 0o444)
    os.link("runs/deep/a.h5", "other")
    subprocess.check_call(["chown", "-R", "1001:2001", "runs"])
    shutil.copy(PROGRAM, "program")
    as_user = dict(user=1001, group=2001, extra_groups=[], executable="./program")
    cubelet(command, **as_user)
    os.setxattr("runs/deep/a.h5", "user.doi", b"1")
    cubelet(command + " --remove", **as_user)
    assert {"user.doi", "user.cubelet.only_copy"} <= set(os.listxattr("packed/deep/a.h5"))
    assert os.stat("packed/deep/a.h5").st_mode & 0o777 == 0o444


@as_root
def test_a_second_proof_follows_a_folder_that_was_closed():
    command = "compress -r runs -o packed/ --abs 1 --mirror --update --verify"
    cubelet(command)
    os.chmod("runs", 0o700)
    cubelet(command)
    assert not readers("packed/notes.txt") and not readers("packed/deep/a.h5")
