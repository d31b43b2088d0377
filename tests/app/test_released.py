"""What each release wrote gives the bits that it gave then."""

import hashlib
import json
import pathlib
import shutil
from typing import Any

import h5py
import numpy as np
import pytest
from support import ROOT, cubelet, datasets, needs_plugin, read, reports

FOLDERS = {version: ROOT / f"tests/conformance/v{version}/released" for version in (1, 2)}


def stored(kind: str) -> list[tuple[pathlib.Path, Any]]:
    """Each file of a kind, with its digests."""
    return [
        (folder / name, digest)
        for folder in FOLDERS.values()
        for name, digest in json.loads((folder / "digests.json").read_text())[kind].items()
    ]


@pytest.fixture(params=stored("files"))
def expected(request: pytest.FixtureRequest) -> dict[str, str]:
    """The digests of the datasets in old.h5."""
    shutil.copy(request.param[0], "old.h5")
    return dict(request.param[1])


def digests(path: str, names: dict[str, str]) -> dict[str, str]:
    return {name: hashlib.sha256(read(path, name).tobytes()).hexdigest() for name in names}


def test_files_decompress_to_the_same_bits(expected: dict[str, str]) -> None:
    assert reports("verify old.h5")[0]["seal"] == "sealed"
    cubelet("decompress old.h5 -o back.h5")
    assert digests("back.h5", expected) == expected
    cubelet("compare back.h5 old.h5")


@needs_plugin
def test_the_plugin_reads_the_same_bits(expected: dict[str, str]) -> None:
    assert digests("old.h5", expected) == expected


def test_compressing_again_passes_them_through(expected: dict[str, str]) -> None:
    with h5py.File("old.h5", "a") as file:
        file["added"] = np.zeros((20, 20, 20))
    assert "bound" in datasets("compress old.h5 -o again.h5 --abs 5")["/added"]
    cubelet("decompress again.h5 -o back.h5")
    assert digests("back.h5", expected) == expected


@pytest.mark.parametrize("version", FOLDERS)
def test_their_records_are_read_and_a_region_is_cut(version: int) -> None:
    shutil.copy(FOLDERS[version] / "bounds.h5", "old.h5")
    for name, dataset in datasets("info old.h5").items():
        assert (dataset["bound"]["kind"], dataset["format_version"]) == (name[1:], version)
    cubelet("decompress old.h5 -o back.h5")
    cubelet("decompress old.h5 -d /abs --region 2:9,:,30: -o part.npy")
    assert np.array_equal(np.load("part.npy"), read("back.h5", "abs")[2:9, :, 30:])


@pytest.mark.parametrize(("path", "digest"), stored("encoded"))
def test_encoded_volumes_decode_to_the_same_bits(path: pathlib.Path, digest: str) -> None:
    cubelet(f"decompress {path} -o values.raw")
    assert hashlib.sha256(pathlib.Path("values.raw").read_bytes()).hexdigest() == digest
