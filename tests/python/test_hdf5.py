"""Reading and writing through the filter, from h5py, netCDF4 and xarray."""

import h5py
import numpy as np
import pytest
import xarray
from helpers import field, python, read, stored_bytes, worst_error, write

import cubelet

pytestmark = pytest.mark.filterwarnings("ignore:.*it is unsealed")

SHAPE = (40, 50, 60)
CHUNK = (32, 32, 48)


def create(file, dtype="f4", shape=SHAPE, bound=None, **options):
    options = {"chunks": CHUNK, **options, **cubelet.hdf5_filter(**bound or {"abs": 0.1})}
    return file.create_dataset("data", shape, dtype, **options)


@pytest.mark.parametrize(
    "order", ["cubelet, h5py, netCDF4, hdf5plugin", "hdf5plugin, netCDF4, h5py, cubelet"]
)
def test_an_import_is_all_that_readers_need_and_hides_no_filter(order):
    xarray.Dataset({"data": (("t", "y", "x"), field(SHAPE))}).to_netcdf("run.nc")
    cubelet.compress("run.nc", "small.nc", abs=0.1)
    cubelet.decompress("small.nc", "back.npy")
    python(f"""
import {order}, numpy, xarray
back = numpy.load("back.npy")
assert (h5py.File("small.nc")["data"][:] == back).all()
assert (netCDF4.Dataset("small.nc")["data"][:] == back).all()
for engine in "netcdf4", "h5netcdf":
    assert (xarray.open_dataset("small.nc", engine=engine)["data"] == back).all()
with netCDF4.Dataset("zstd.nc", "w") as file:
    file.createDimension("x", 1000)
    file.createVariable("v", "f4", "x", compression="zstd")[:] = 1
assert netCDF4.Dataset("zstd.nc")["v"].filters()["zstd"]
with h5py.File("lz4.h5", "w") as file:
    file.create_dataset("v", data=back, **hdf5plugin.LZ4())
""")


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2"])
@pytest.mark.parametrize("bound", [{"abs": 1}, {"pointwise": 0.03}, {"lossless": True}])
@pytest.mark.parametrize("shuffle", [False, True])
def test_whole_chunks_are_as_small_as_the_commands(dtype, bound, shuffle):
    # No chunk only rises along an axis, which would keep its order, and none has been decoded.
    values = field((40, 33, 60), dtype, seed=0)
    values += shuffle
    write("plain.h5", values)
    with h5py.File("plain.h5", "a") as file:
        file["data"].attrs["actual_range"] = values.min(), values.max()  # as a chunk keeps its own
    cubelet.compress("plain.h5", "command.h5", brick=CHUNK, dataset="/data", **bound)
    with h5py.File("filter.h5", "w") as file:
        create(file, dtype, values.shape, bound, shuffle=shuffle)[...] = values
    assert stored_bytes("filter.h5") <= 1.03 * stored_bytes("command.h5")
    assert cubelet.compare("plain.h5", "filter.h5")["datasets"][0]["bound_holds"]
    cubelet.decompress("filter.h5", "back.h5")
    assert np.array_equal(read("back.h5"), read("filter.h5"))
    assert ("cubelet_loss" in h5py.File("back.h5")["data"].attrs) != ("lossless" in bound)


@pytest.mark.parametrize(
    ("shape", "chunk"),
    [
        ((9000,), (4000,)),
        ((90, 100), (64, 64)),
        ((20, 30, 40, 3), (16, 16, 32, 3)),
        ((12, 10, 20, 30), (10, 10, 16, 16)),
        ((3, 4, 5, 12, 20), (2, 3, 4, 8, 16)),
    ],
)
def test_chunks_of_any_rank_are_read_by_both_readers(shape, chunk):
    values = field(shape)
    write("filter.h5", values, chunks=chunk, **cubelet.hdf5_filter(abs=0.1))
    assert 0 < worst_error(read("filter.h5"), values) <= 0.1
    cubelet.decompress("filter.h5", "back.h5")
    assert np.array_equal(read("back.h5"), read("filter.h5"))


@pytest.mark.parametrize("axis", [0, 2])
@pytest.mark.parametrize("step", [1, -1])
def test_slices_with_the_cache_off_keep_the_bound_and_shrink(axis, step):
    values = field(SHAPE)
    with h5py.File("slices.h5", "w", rdcc_nbytes=0) as file:
        data = create(file)
        for index in range(SHAPE[axis])[::step]:
            place = (slice(None),) * axis + (index,)
            data[place] = values[place]
    assert worst_error(read("slices.h5"), values) <= 0.1
    assert stored_bytes("slices.h5") < values.nbytes / 3


def test_bricks_that_are_read_again_and_again_can_be_changed_and_outlive_closed_descriptors():
    write("run.h5", field((64, 64, 256)))
    cubelet.compress("run.h5", "a.h5", abs=0.1, fast=True, brick=(64, 64, 128))
    python("""
import os, shutil, cubelet, h5py, numpy
shutil.copy("a.h5", "b.h5")
def planes(path):
    with h5py.File(path, rdcc_nbytes=0) as file:
        return numpy.stack([file["data"][z] for z in range(64)])
with h5py.File("a.h5") as file:
    whole = file["data"][()]
assert numpy.array_equal(planes("a.h5"), whole)
assert "cubelet chunk" in open("/proc/self/maps").read()
with h5py.File("b.h5", "r+", rdcc_nbytes=0) as file:
    file["data"][40] = 7
assert numpy.array_equal(planes("a.h5"), whole)
os.closerange(3, 100)
others = [open("run.h5", "rb") for _ in range(20)]
assert numpy.array_equal(planes("a.h5"), whole)
whole[40] = 7
assert numpy.array_equal(planes("b.h5"), whole)
""")


def test_appending_from_new_processes_keeps_the_bound():
    values = field(SHAPE)
    np.save("values.npy", values)
    with h5py.File("log.h5", "w") as file:
        create(file, shape=(0, *SHAPE[1:]), maxshape=(None, *SHAPE[1:]))
    for start, end in [(0, 1), (1, 31), (31, 40)]:
        python(f"""
import cubelet, h5py, numpy
with h5py.File("log.h5", "a") as file:
    file["data"].resize({end}, 0)
    file["data"][{start}:] = numpy.load("values.npy")[{start}:{end}]
""")
    assert worst_error(read("log.h5"), values) <= 0.1
    assert stored_bytes("log.h5") < values.nbytes / 3


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "i2", "u1"])
@pytest.mark.parametrize("bound", [{"abs": 1.5}, {"pointwise": 0.05}])
def test_a_hundred_edits_keep_the_bound_and_the_fill_value(dtype, bound):
    random = np.random.default_rng(2)
    shape, fill = (10, 12, 14), 61
    written = np.full(shape, fill, dtype)
    with h5py.File("edits.h5", "w") as file:
        create(file, dtype, shape, bound, chunks=(8, 12, 8), fillvalue=fill)
    for edit in range(100):
        ends = np.sort(random.integers(0, np.add(shape, 1), (2, 3)), axis=0)
        box = ... if edit == 0 and dtype != "f4" else tuple(map(slice, *ends))
        written[box] = field(shape, dtype, seed=edit)[box]
        with h5py.File("edits.h5", "a") as file:
            file["data"][box] = written[box]
        back, exact = read("edits.h5").astype("f8"), written.astype("f8")
        assert (abs(back - exact) <= bound.get("abs", 0.05 * exact)).all()
        assert np.array_equal(back == fill, written == fill)


def test_reading_does_not_make_later_whole_chunks_larger():
    with h5py.File("first.h5", "w", rdcc_nbytes=0) as file:
        data = create(file, "f8", (64, 32, 48))
        data[:32] = field(CHUNK, "f8")
        data[32:] = data[:32] + np.pi
        first, second = (data.id.get_chunk_info(index).size for index in (0, 1))
    assert second < 1.1 * first


def test_a_copy_with_other_chunks_loses_nothing_more():
    write("first.h5", field(SHAPE), chunks=CHUNK, **cubelet.hdf5_filter(abs=0.1))
    with h5py.File("first.h5") as first, h5py.File("copy.h5", "w") as copy:
        _, _, settings, _ = first["data"].id.get_create_plist().get_filter(0)
        options = {"compression": 40097, "compression_opts": settings, "chunks": (32, 48, 32)}
        copy.create_dataset("data", data=first["data"][:], **options)
    assert np.array_equal(read("copy.h5"), read("first.h5"))


def test_xarray_writes_through_h5netcdf():
    values = field(SHAPE)
    values[:, :9] = np.nan
    encoding = {**cubelet.hdf5_filter(abs=0.1), "chunksizes": CHUNK, "_FillValue": -9999}
    dataset = xarray.Dataset({"data": (("t", "y", "x"), values)})
    dataset.to_netcdf("run.nc", engine="h5netcdf", encoding={"data": encoding})
    back = xarray.load_dataset("run.nc", engine="netcdf4")["data"].values
    assert np.array_equal(np.isnan(back), np.isnan(values))
    assert 0 < np.nanmax(abs(back - values)) <= 0.1


def test_what_cannot_keep_a_bound_is_refused_or_stored_exactly(capfd):
    with pytest.raises(cubelet.ArgumentError, match="whole array"):
        cubelet.hdf5_filter(rel=1e-3)
    with h5py.File("odd.h5", "w") as file:
        with pytest.raises(ValueError, match="callback"):
            create(file, "i4", scaleoffset=0)
        assert "another filter runs first" in capfd.readouterr().err
        records = np.rec.fromarrays([field(SHAPE), field(SHAPE, "i1")])
        create(file, records.dtype)[...] = records
    assert np.array_equal(read("odd.h5"), records)


@pytest.mark.parametrize("way", ["by slices", "losslessly", "into the command's file"])
def test_compress_shrinks_what_the_filter_stored_exactly(way):
    values = field(SHAPE)
    if way == "into the command's file":
        write("first.h5", values + 1)
        cubelet.compress("first.h5", "loose.h5", abs=0.1)
        with h5py.File("loose.h5", "a") as file:
            file["data"][...] = values
    else:
        with h5py.File("loose.h5", "w", rdcc_nbytes=0) as file:
            data = create(file, bound={"lossless": True} if way == "losslessly" else None)
            for index in range(SHAPE[0]):
                data[index] = values[index]
    (dataset,) = cubelet.compress("loose.h5", "tight.h5", abs=0.5, verify=True)["datasets"]
    assert dataset.get("total_error_limit", dataset["error_limit"]) == pytest.approx(0.5)
    assert worst_error(read("tight.h5"), values) <= 0.5
    assert stored_bytes("tight.h5") < stored_bytes("loose.h5") / 4
    cubelet.decompress("tight.h5", "back.h5")
    with h5py.File("back.h5") as file:
        assert file["data"].compression is None
        assert np.array_equal(file["data"], read("tight.h5"))


def test_compress_passes_whole_chunks_through():
    write("tight.h5", field(SHAPE), chunks=CHUNK, **cubelet.hdf5_filter(abs=0.1))
    with pytest.warns(cubelet.CubeletWarning, match="already compressed"):
        cubelet.compress("tight.h5", "again.h5", abs=0.5)
    assert np.array_equal(read("again.h5"), read("tight.h5"))


def written_by_slices(values, bound):
    with h5py.File("slices.h5", "w", rdcc_nbytes=0) as file:
        data = create(file, values.dtype, values.shape, {"abs": bound})
        for index, plane in enumerate(values):
            data[index] = plane
    back = read("slices.h5")
    assert worst_error(back, values) <= bound
    return back


@pytest.mark.parametrize("bound", [1, 4])
def test_slices_keep_their_range_their_plateau_and_a_lone_code(bound):
    values = field(CHUNK).clip(31.5, 100)
    values[9, 5, 5] = -7.7
    back = written_by_slices(values, bound)
    assert back[9, 5, 5] == values[9, 5, 5] and back.max() == 100
    assert np.array_equal(back == 100, values == 100)
    assert stored_bytes("slices.h5") < values.nbytes / 5


def test_slices_keep_labels_totals_and_small_levels():
    labels = (field(CHUNK) // 20 * 7 % 11).astype("i2")
    assert np.array_equal(written_by_slices(labels, 2), labels)
    counts = np.random.default_rng(1).poisson(0.2, CHUNK).astype("u2")
    assert written_by_slices(counts, 1).sum() == pytest.approx(counts.sum(), rel=0.01)
    levels = field(CHUNK) * np.geomspace(1, 1e-6, CHUNK[0], dtype="f4")[:, None, None]
    assert worst_error(written_by_slices(levels, 0.1)[-1], levels[-1]) < np.ptp(levels[-1]) / 20
