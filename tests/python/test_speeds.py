"""`fast`, `turbo` and `bound_only` in arrays, the filter and the Zarr codecs."""

import h5py
import numpy as np
import pytest
import zarr
from helpers import field, read, shell, worst_error, write

import cubelet

SHAPE = (24, 40, 56)
SWITCHES = [{"fast": True}, {"turbo": True}, {"bound_only": True}]


def makers():
    def encode(**options):
        return cubelet.encode(field(SHAPE), **options)

    return [encode, cubelet.hdf5_filter, cubelet.zarr.Codec, cubelet.numcodecs.Codec]


def test_two_speeds_or_a_text_are_refused():
    for make in makers():
        with pytest.raises(cubelet.ArgumentError, match="two speeds"):
            make(abs=1, fast=True, turbo=True)
        with pytest.raises(cubelet.ArgumentError, match="turbo='false' is neither"):
            make(abs=1, turbo="false")


def test_settings_without_switches_are_stored_as_before():
    off = {"fast": False, "turbo": False, "bound_only": False}
    assert cubelet.hdf5_filter(abs=1, **off)["compression_opts"] == (0, 0, 1, 0, 0x3FF00000)
    assert cubelet.zarr.Codec(abs=1, **off).to_dict()["configuration"] == {"abs": 1}
    assert cubelet.numcodecs.Codec(abs=1, **off).get_config() == {"id": "cubelet", "abs": 1}


@pytest.mark.parametrize("switch", SWITCHES)
def test_filter_args_gives_the_same_settings(switch):
    option = "--" + next(iter(switch)).replace("_", "-")
    text = shell(f"{cubelet._registration.PROGRAM} filter-args --abs 1 {option} --for nccopy")
    settings = cubelet.hdf5_filter(abs=1, **switch)["compression_opts"]
    assert tuple(map(int, text.split(",")[1:])) == settings
    assert settings != cubelet.hdf5_filter(abs=1)["compression_opts"]


@pytest.mark.parametrize("switch", SWITCHES)
def test_stored_settings_reach_the_coder_of_a_later_writer(switch):
    values = field(SHAPE)
    write("whole.h5", values, chunks=SHAPE, **cubelet.hdf5_filter(abs=0.5, **switch))
    write("default.h5", values, chunks=SHAPE, **cubelet.hdf5_filter(abs=0.5))
    expected = read("whole.h5")
    assert 0 < worst_error(expected, values) <= 0.5
    assert not np.array_equal(expected, read("default.h5"))

    write(
        "a.h5",
        None,
        shape=SHAPE,
        dtype="f4",
        chunks=SHAPE,
        **cubelet.hdf5_filter(abs=0.5, **switch),
    )
    with h5py.File("a.h5", "r+") as file:
        file["data"][...] = values
    with h5py.File("a.h5") as file:
        assert np.array_equal(file["data"][...], expected)

    codecs = {
        3: {"serializer": cubelet.zarr.Codec(abs=0.5, **switch), "compressors": None},
        2: {"compressors": cubelet.numcodecs.Codec(abs=0.5, **switch)},
    }
    for version, codec in codecs.items():
        path = f"{version}.zarr"
        zarr.create_array(path, shape=SHAPE, chunks=SHAPE, dtype="f4", zarr_format=version, **codec)
        zarr.open_array(path, mode="r+")[...] = values
        assert np.array_equal(zarr.open_array(path)[...], expected)
