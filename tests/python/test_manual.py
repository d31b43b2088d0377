"""The manual's examples, run as they stand there."""

import os
import pathlib
import shutil

import mrcfile
import numpy as np
import pytest
import segyio
import tifffile
import xarray
import zarr
from helpers import field, follow, read, shell, worst_error, write

import cubelet

SHAPE = (40, 50, 60)


def test_the_readme():
    write("run.h5", field(SHAPE))
    mrcfile.write("scan.mrc", field(SHAPE))
    names = follow("README.md", "Use")
    assert 0 < worst_error(read("scan.mrc.cbl.h5"), field(SHAPE)) <= 2
    assert 0 < worst_error(read("back.h5"), read("run.h5")) <= 0.1
    assert 0 < worst_error(names["back"], names["array"]) <= 0.01


def test_which_bound():
    write("run.h5", field(SHAPE))
    follow("docs/bounds.md")
    assert 0 < worst_error(read("trial.h5"), read("run.h5")) <= 0.05


def test_the_page_on_python():
    names = follow("docs/python.md")
    assert np.array_equal(read("spread.cbl.h5"), read("run.cbl.h5"))
    assert 0 < worst_error(read("run.cbl.h5"), names["array"]) <= 0.01


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_the_page_on_filters():
    values = field(SHAPE)
    write("run.h5", values)
    xarray.Dataset({"data": (("t", "y", "x"), values)}).to_netcdf("run.nc")
    cubelet.compress("run.h5", abs=0.01)
    array = follow("docs/filter.md")["array"]
    for path in ("small.h5", "small.nc"):
        assert 0 < worst_error(read(path), values) <= 0.01
    stores = [zarr.open_array(path)[...] for path in ("t.zarr", "three.zarr/t", "two.zarr/t")]
    for back in (read("direct.h5", "t"), read("direct.nc", "t"), *stores):
        assert 0 < worst_error(back, array) <= 0.01


def test_a_climate_archive():
    os.mkdir("runs")
    axes, shape = ("time", "level", "lat", "lon"), (4, 6, 30, 40)
    for year in range(2):
        humidity = field(shape, seed=year) * np.logspace(-4, -9, 6, dtype="f4")[:, None, None]
        variables = {"ta": (axes, 200 + field(shape, seed=year)), "hus": (axes, humidity)}
        xarray.Dataset(variables, {"time": 4 * year + np.arange(4)}).to_netcdf(f"runs/{year}.nc")
    mean = follow("docs/recipes.md", "A climate archive")["mean"]
    with xarray.open_mfdataset("runs/*.nc") as old, xarray.open_mfdataset("packed/*.nc") as new:
        assert 0 < worst_error(mean.values, old["ta"].mean("time").values) <= 0.01
        others = ("time", "lat", "lon")
        span = old["hus"].max(others) - old["hus"].min(others)
        assert (abs(new["hus"] - old["hus"]).max(others) <= 1e-3 * span).all()


@pytest.mark.skipif(not (shutil.which("cdo") and shutil.which("ncks")), reason="needs CDO and NCO")
def test_a_classic_archive() -> None:
    os.mkdir("classic")
    values = 200 + field(SHAPE)
    time = ("time", np.arange(len(values), dtype="f8"), {"units": "days since 1990-01-01"})
    year = xarray.Dataset({"ta": (("time", "lat", "lon"), values)}, {"time": time})
    for name in ("1990", "1991"):
        year.to_netcdf(f"classic/{name}.nc", format="NETCDF3_64BIT", unlimited_dims=["time"])
    follow("docs/recipes.md", "A classic netCDF archive")
    assert pathlib.Path("classic/1990.nc").read_bytes().startswith(b"CDF\2")
    mean, first, back = (
        xarray.load_dataset(path)["ta"].values
        for path in ("mean.nc", "first.nc", "classic/1991.nc")
    )
    assert 0 < worst_error(back, values) <= 0.01 and np.array_equal(first[0], back[0])
    assert worst_error(mean[0], values.mean(axis=0, dtype="f8")) <= 0.01


def test_a_tiff_stack() -> None:
    stack = np.random.default_rng(1).poisson(field(SHAPE)).astype("u2")
    tifffile.imwrite("cells.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    follow("docs/recipes.md", "A TIFF stack")
    back = tifffile.imread("cells.tif")
    assert 0 < worst_error(back, stack) <= 3 and np.array_equal(np.load("planes.npy"), back[10:12])


def test_a_seismic_survey() -> None:
    cube = field(SHAPE) - 60
    segyio.tools.from_array3D("survey.sgy", cube.copy(), format=5)
    follow("docs/recipes.md", "A seismic survey")
    back = segyio.tools.cube("restored.sgy")
    assert 0 < worst_error(back, cube) <= 1e-3 * np.ptp(cube)
    assert np.array_equal(np.load("slice.npy"), back[:, :, 25:26])


def test_a_microscopy_stack():
    stack = np.random.default_rng(1).poisson(field((70, 130, 40))).astype("u2")
    np.save("stack.npy", stack)
    np.save("labels.npy", field(stack.shape, "u4") // 20)
    group = follow("docs/recipes.md", "A microscopy stack")["group"]
    assert 0 < worst_error(group["stack"][...], stack) <= 3
    assert np.array_equal(group["labels"][...], np.load("labels.npy"))


def test_browsing_a_large_scan():
    scan = field((100, 120, 110), "u2")
    scan[60:72, 20:32, 70:82] += 500
    np.save("scan.npy", scan)
    recipe = follow("docs/recipes.md", "Browsing")
    assert worst_error(recipe["crop"], scan[recipe["around"]]) <= 2
    assert np.count_nonzero(recipe["crop"] > 400) == 12**3


def test_a_detectors_frames():
    frames = np.random.default_rng(1).poisson(field((70, 50, 60))).astype("u2")
    frames[:, 7, 9] = 65535
    follow("docs/recipes.md", "A detector")["record"](frames, "scan.h5", (50, 60))
    assert 0 < worst_error(read("scan.h5"), frames) <= 2
    assert np.array_equal(read("scan.h5") == 65535, frames == 65535)


def test_checkpoints_in_host_memory():
    recipe = follow("docs/recipes.md", "Checkpoints")
    values, back = field(SHAPE), np.empty(SHAPE, "f4")
    recipe["save"]({"u": values}, "step")
    recipe["restore"]({"u": back}, "step")
    assert 0 < worst_error(back, values) <= 1e-3
    shell("cubelet decompress step/u.cbl -o u.npy")
    assert np.array_equal(np.load("u.npy"), back)


def test_a_slurm_job(monkeypatch):
    os.mkdir("runs")
    for seed in range(5):
        write(f"runs/{seed}.h5", field(SHAPE, seed=seed))
    os.mkdir("bin")
    stand_in = pathlib.Path("bin/srun")
    stand_in.write_text("""#!/bin/sh -e
export SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2
for task in 0 1; do SLURM_PROCID=$task SLURM_LOCALID=$task "$@" --json > "task$task"; done
""")
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", os.path.abspath("bin"), prepend=os.pathsep)
    follow("docs/recipes.md", "A Slurm job")
    assert sorted(pathlib.Path(f"task{task}").read_text().count("\n") for task in (0, 1)) == [2, 3]
    shell("cubelet compare -r runs packed")
