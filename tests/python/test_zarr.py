"""The codecs for Zarr formats 3 and 2."""

import pickle
import shutil

import numcodecs
import numpy as np
import pytest
import xarray
import zarr
from helpers import field, python, worst_error

import cubelet

SHAPE = (40, 50, 60)
CHUNK = (32, 32, 48)
WAYS = ["alone", "before zstd", "in shards", "format 2", "format 2 by columns"]


def create(way, dtype="f4", shape=SHAPE, chunks=CHUNK, fill_value=0, **bound):
    options = {"shape": shape, "chunks": chunks, "dtype": dtype, "fill_value": fill_value}
    if way.startswith("format 2"):
        codec = cubelet.numcodecs.Codec(**bound, fill=fill_value or None)
        order = "F" if way.endswith("columns") else "C"
        return zarr.create_array("a.zarr", zarr_format=2, compressors=codec, order=order, **options)
    if way == "in shards":
        options["shards"] = tuple(2 * length for length in chunks)
    if way != "before zstd":
        options["compressors"] = None
    return zarr.create_array("a.zarr", serializer=cubelet.zarr.Codec(**bound), **options)


@pytest.mark.parametrize("way", WAYS)
def test_whole_arrays_are_small_and_are_read_without_an_import(way):
    values = field(SHAPE)
    array = create(way, abs=0.5)
    array[...] = values
    assert array.nbytes_stored() < values.nbytes / 20
    python("import numpy, zarr; numpy.save('back.npy', zarr.open_array('a.zarr')[...])")
    assert worst_error(np.load("back.npy"), values) <= 0.5
    assert np.array_equal(pickle.loads(pickle.dumps(array))[...], np.load("back.npy"))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_partial_writes_keep_the_bound_and_the_fill_value(way, dtype):
    random = np.random.default_rng(3)
    shape, fill = (10, 12, 14), 61
    written = np.full(shape, fill, dtype)
    array = create(way, dtype, shape, (8, 12, 8), fill, abs=1.5)
    for edit in range(40):
        ends = np.sort(random.integers(0, np.add(shape, 1), (2, 3)), axis=0)
        box = {0: np.s_[:8], 1: np.s_[3], 2: np.s_[:, [1, 5], 2]}.get(edit, (*map(slice, *ends),))
        if edit == 2 and way == "in shards":
            continue  # Zarr 3.1 fails on such a selection there, with any codec
        written[box] = field(shape, dtype, seed=edit)[box]
        (array if edit % 2 else zarr.open_array("a.zarr")).oindex[box] = written[box]
        assert worst_error(array[...], written) <= 1.5
        assert np.array_equal(array[...] == fill, written == fill)


@pytest.mark.parametrize("dtype", ["c8", ">f4", "?"])
@pytest.mark.parametrize("way", ["alone", "format 2"])
def test_other_types_are_taken(way, dtype):
    values = field(SHAPE, dtype)
    array = create(way, dtype, abs=0.1)
    array[:30], array[30:] = values[:30], values[30:]
    assert worst_error(array[...].real, values.real) <= 0.1


@pytest.mark.filterwarnings("ignore:Consolidated")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_xarray_writes_and_appends(zarr_format):
    values = field(SHAPE)
    values[:, :9] = np.nan
    dataset = xarray.Dataset({"T": (("time", "y", "x"), values)})
    encoding = {"serializer": cubelet.zarr.Codec(abs=0.1), "compressors": None}
    if zarr_format == 2:
        encoding = {"compressors": [cubelet.numcodecs.Codec(abs=0.1)]}
    encoding = {"T": {**encoding, "chunks": CHUNK}}
    dataset.isel(time=[0]).to_zarr("a.zarr", zarr_format=zarr_format, encoding=encoding)
    for start in range(1, 40, 13):
        dataset.isel(time=slice(start, start + 13)).to_zarr("a.zarr", append_dim="time")
    back = xarray.open_zarr("a.zarr")["T"].values
    assert np.array_equal(np.isnan(back), np.isnan(values))
    assert 0 < np.nanmax(abs(back - values)) <= 0.1
    assert zarr.open_array("a.zarr/T").nbytes_stored() < values.nbytes / 3


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_packed_data_keeps_the_fill_value_that_xarray_hides():
    values = field(SHAPE)
    values[np.random.default_rng(1).random(SHAPE) < 0.1] = np.nan
    low, high = np.nanmin(values), np.nanmax(values)
    packing = {"scale_factor": (high - low) / 65530, "add_offset": (high + low) / 2}
    codec = {"serializer": cubelet.zarr.Codec(abs=20), "compressors": None, "chunks": CHUNK}
    encoding = {"T": {"dtype": "i2", "_FillValue": -32767, **packing, **codec}}
    xarray.Dataset({"T": (("time", "y", "x"), values)}).to_zarr("a.zarr", encoding=encoding)
    assert np.array_equal(np.isnan(xarray.open_zarr("a.zarr")["T"].values), np.isnan(values))


def test_wrong_uses_are_named():
    with pytest.raises(cubelet.ArgumentError, match="whole array"):
        cubelet.zarr.Codec(rel=0.1)
    with pytest.raises(cubelet.ArgumentError, match="smaller chunks"):
        create("alone", shape=(1000,) * 3, chunks=(1000,) * 3, abs=1)
    with pytest.raises(TypeError, match="datetime64"):
        create("alone", "M8[s]", abs=1)


@pytest.mark.filterwarnings("ignore:Combining a `sharding_indexed` codec")
@pytest.mark.parametrize(
    "around",
    [
        {},
        {"compressors": None, "filters": [zarr.codecs.TransposeCodec(order=(2, 0, 1))]},
        {"shards": (32, 32, 32)},
    ],
)
def test_the_bound_holds_in_shards_that_are_rewritten_whole(around):
    shape = (32, 32, 32)
    inner = zarr.codecs.ShardingCodec(
        chunk_shape=(16, 32, 32), codecs=[cubelet.zarr.Codec(abs=0.2)]
    )
    array = zarr.create_array({}, shape=shape, chunks=shape, dtype="f4", serializer=inner, **around)
    array[...] = wanted = field(shape)
    for step in range(12):
        array[step] = wanted[step] = field(shape, seed=step + 2)[step] + 1
    assert worst_error(array[...], wanted) <= 0.2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["Delta", "Shuffle"])
def test_the_output_of_a_filter_is_coded_exactly_in_format_2(name):
    values = field(CHUNK)
    ahead = numcodecs.Delta("f4") if name == "Delta" else numcodecs.Shuffle(4)
    codec = cubelet.numcodecs.Codec(abs=2)
    zarr.create_array("a.zarr", data=values, zarr_format=2, filters=[ahead], compressors=codec)
    assert worst_error(zarr.open_array("a.zarr")[...], values) < 0.1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shards", [None, CHUNK])
def test_the_output_of_a_filter_is_coded_exactly_in_format_3(shards):
    values = field(CHUNK, "i4")
    options = {"shape": CHUNK, "chunks": (16, 32, 48), "shards": shards, "dtype": "i4"}
    ahead = zarr.codecs.numcodecs.Delta(dtype="i4")
    zarr.create_array("a.zarr", filters=[ahead], serializer=cubelet.zarr.Codec(abs=1), **options)
    zarr.open_array("a.zarr")[...] = values
    assert np.array_equal(zarr.open_array("a.zarr")[...], values)


@pytest.mark.parametrize("way", WAYS)
def test_a_copy_loses_nothing_more_and_stays_small(way):
    values = field(SHAPE)
    array = create(way, abs=0.5)
    array[...] = values
    first, size = array[...], array.nbytes_stored()
    for bound in (0.5, 2):
        shutil.rmtree("a.zarr")
        array = create(way, abs=bound)
        array[...] = first
        assert worst_error(array[...], values) <= bound
        assert array.nbytes_stored() <= 1.01 * size


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_a_fill_value_that_xarray_hides_near_the_data_stays_missing():
    values = 20 * field(SHAPE)
    values[:, 10:20] = np.nan
    encoding = {"T": {"serializer": cubelet.zarr.Codec(abs=2), "_FillValue": -999.0}}
    xarray.Dataset({"T": (("time", "y", "x"), values)}).to_zarr("a.zarr", encoding=encoding)
    assert np.array_equal(np.isnan(xarray.open_zarr("a.zarr")["T"].values), np.isnan(values))
