"""Classic netCDF, and the netCDF-4 file that stands for it."""

import os
import subprocess

import netCDF4
import numpy as np
import pytest
from samples import SHAPE, contents, make, patch, refusal, trip
from support import PLUGIN_PATH, cubelet, datasets, field, needs_plugin, worst_error

KINDS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


def write_model_output(kind: str) -> None:
    with netCDF4.Dataset("run.nc", "w", format=kind) as file:
        file.setncatts({"title": "a run", "empty": "", "levels": np.int16([1, 2, 3])})
        for name, length in dict(time=None, y=30, x=34, letters=5, unused=2).items():
            file.createDimension(name, length)
        land = file.createVariable("T", "f4", ("time", "y", "x"), fill_value=-9)
        land.coordinates = "height"
        land[:] = np.ma.masked_greater(field(SHAPE), 105)
        packed = file.createVariable("p", "i2", ("time", "y", "x"))
        packed.scale_factor = 0.01
        packed[:] = field(SHAPE)
        file.createVariable("height", "f8", ("time", "y", "x"))[:] = field(SHAPE, "f8")
        file.createVariable("step", "i1", ("time",))[:] = np.arange(12)
        file.createVariable("date", "S1", ("time", "letters"))[:] = np.full((12, 5), b"d")
        file.createVariable("x", "f4", ("x",))[:] = np.arange(34)
        file.createVariable("y", "f4", ("y", "x"))[:] = 1
        file.createVariable("constant", "f8", ()).assignValue(9.81)
        if kind.endswith("DATA"):
            file.createVariable("count", "u8", ("time",))[:] = 2**63 + 1


def dump(path: str) -> list[str]:
    """The words of all that ncdump says, but the file's name and cubelet's record."""
    environment = os.environ | {"HDF5_PLUGIN_PATH": PLUGIN_PATH}
    lines = subprocess.check_output(["ncdump", path], env=environment, text=True).splitlines()
    return " ".join(line for line in lines[1:] if "cubelet_record" not in line).split()


@pytest.mark.parametrize("kind", KINDS)
def test_records_come_back_and_the_attributes_guard_them(kind: str) -> None:
    write_model_output(kind)
    assert contents(trip("run.nc", "--lossless")) == contents("run.nc")
    with netCDF4.Dataset("run.nc") as old, netCDF4.Dataset(trip("run.nc", "--abs 0.5")) as new:
        assert new.data_model == kind and np.array_equal(old["T"][:].mask, new["T"][:].mask)
        for name in old.variables:
            if name in ("T", "p"):
                assert 0.1 < worst_error(old[name][:].filled(0), new[name][:].filled(0)) <= 0.5
            else:
                assert np.array_equal(old[name][:], new[name][:])


@needs_plugin
@pytest.mark.parametrize("kind", KINDS[::2])
def test_netcdf_reads_the_compressed_file_as_it_does_the_original(kind: str) -> None:
    write_model_output(kind)
    assert datasets("compress run.nc --lossless")["/T"]["action"] == "compressed"
    assert dump("run.cbl.nc") == dump("run.nc")
    cubelet("decompress run.cbl.nc -o plain.nc4")
    assert dump("plain.nc4") == dump("run.nc")


@pytest.mark.parametrize("record_count", [0, 7])
def test_a_lone_record_variable_has_no_padding(record_count: int) -> None:
    values = field((record_count, 31, 33), "i1")
    with netCDF4.Dataset("run.nc", "w", format=KINDS[0]) as file:
        for name, length in dict(t=None, y=31, x=33).items():
            file.createDimension(name, length)
        file.createVariable("data", "i1", ("t", "y", "x"))[:record_count] = values
    patch("run.nc", 4, b"\xff" * 4)  # as a stream has it
    assert contents(trip("run.nc", "--lossless")) == contents("run.nc")
    cubelet("decompress packed.h5 -o plain.h5")
    with netCDF4.Dataset("plain.h5") as file:
        assert np.array_equal(file["data"][:], values)


def test_an_edit_of_the_compressed_file_is_not_undone_by_the_old_header() -> None:
    make("run.nc")
    cubelet("compress run.nc --lossless --remove")
    with netCDF4.Dataset("run.cbl.nc", "a") as file:
        file.title = "mended"
    cubelet("decompress run.cbl.nc")
    with netCDF4.Dataset("run.nc") as file:
        assert (file.data_model, file.title) == ("NETCDF4", "mended")


@pytest.mark.parametrize(
    "offset, cause", [(4, "cut short"), (12, "limit"), (16, "cut short"), (36, "cut short")]
)
def test_a_count_that_lies_is_refused(offset: int, cause: str) -> None:
    make("run.nc")
    patch("run.nc", offset, b"\x7f\xff\xff\xf0")
    assert cause in refusal("run.nc")


def test_an_attribute_whose_name_netcdf4_reserves_gets_another() -> None:
    write_model_output(KINDS[0])
    with netCDF4.Dataset("run.nc", "a") as file:
        file.xAME = "run 7"
    patch("run.nc", contents("run.nc").index(b"xAME"), b"N")
    assert contents(trip("run.nc", "--lossless")) == contents("run.nc")
    with netCDF4.Dataset("packed.h5") as file:
        assert file.NAME_ == "run 7"
