"""Everything in a file that is not a compressed value survives."""

import os
import pathlib
import re
import shutil
import subprocess

import h5py
import netCDF4
import numpy as np
import pytest
from support import (
    ROOT,
    cubelet,
    datasets,
    field,
    filters,
    read,
    round_trip,
    worst_error,
    write,
)

SHARED = ROOT.parent / "shared"


def dump(*command):
    """A listing without the file's name and without addresses."""
    text = subprocess.check_output(command, text=True)
    return [line for line in text.splitlines()[1:] if "OFFSET" not in line and "SIZE" not in line]


def add_structure(file):
    file["kind"] = np.dtype([("a", "i2"), ("b", ">f8")])
    file["kind"].attrs["note"] = "a committed type"
    file["real"] = np.dtype("f4")
    group = file.create_group("zebra/größe", track_order=True)
    for name in "qwertyuiopasdf":
        group.attrs[name] = name * 3
        group[name] = np.arange(3)
    data = file.create_dataset("volume", data=field((20, 33, 40)), dtype=file["real"])
    group["again"] = data
    group["up"] = file["/"]
    file["soft"] = h5py.SoftLink("/zebra/größe")
    file["loose"] = h5py.SoftLink("/nowhere")
    file["outside"] = h5py.ExternalLink("absent.h5", "/x")
    file.create_dataset("table", data=np.ones(4, file["kind"].dtype), dtype=file["kind"])
    file.create_dataset("words", data=["a", "βγ"], chunks=(1,), maxshape=(None,), compression=1)
    file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))[1] = [1, 2, 3]
    file.create_dataset("nothing", data=h5py.Empty("f4"))
    file.create_dataset("hollow", (0, 3, 4), "f4", maxshape=(None, 3, 4))
    file["x"] = np.arange(40.0)
    file["x"].make_scale("x")
    data.dims[2].attach_scale(file["x"])
    data.attrs.create("typed", np.ones(1, file["kind"].dtype), dtype=file["kind"])
    data.attrs["empty"] = h5py.Empty("i4")
    file.id.set_comment(b"volume", b"a comment")


@pytest.mark.parametrize("options", [{}, {"libver": "latest"}, {"userblock_size": 1024}])
def test_structure_is_the_same_after_a_round_trip(options):
    with h5py.File("run.h5", "w", track_order="libver" in options, **options) as file:
        add_structure(file)
    block = b"user block" if "userblock_size" in options else b""
    with open("run.h5", "r+b") as file:
        file.write(block)
    assert round_trip("--lossless")["/volume"]["action"] == "compressed"
    listing = ("h5dump", "-p", "-B", "-q", "creation_order", "-H")
    assert dump(*listing, "run.h5") == dump(*listing, "back.h5")
    assert subprocess.run(["h5diff", "run.h5", "back.h5"], check=False).returncode == 0
    assert pathlib.Path("packed.h5").read_bytes().startswith(block)
    back = pathlib.Path("back.h5").read_bytes()
    assert back.startswith(block)
    assert b"cubelet" not in back
    assert b"CBLSEAL" not in back
    with h5py.File("back.h5") as file:
        assert file["volume"].dims[2][0] == file["x"]
        assert file["zebra/größe/again"] == file["volume"]


@pytest.mark.parametrize("count", [5, 9, 30])
@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("libver", ["earliest", "v108"])
def test_attributes_keep_the_order_in_which_netcdf_lists_them(libver, tracked, count):
    def listed(path, name):
        names = []
        with h5py.File(path) as file:
            h5py.h5a.iterate(file[name].id, names.append, index_type=h5py.h5.INDEX_CRT_ORDER)
        return names

    with h5py.File("run.h5", "w", libver=(libver, "latest")) as file:
        for owner in (
            file.create_dataset("data", data=field((20, 33, 40)), track_order=tracked),
            file.create_dataset("line", data=np.arange(9), chunks=(3,), track_order=tracked),
            file.create_group("group", track_order=tracked),
        ):
            for i in range(count):
                name = f"note{i * 7 % count}".encode()
                h5py.h5a.create(owner.id, name, h5py.h5t.STD_I32LE, h5py.h5s.create_simple((1,)))
    round_trip("--lossless")
    for name in ("data", "line", "group"):
        assert len(listed("run.h5", name)) == count
        assert listed("back.h5", name) == listed("run.h5", name)


def test_references_lead_to_the_copies(volume):
    with h5py.File("run.h5", "a") as file:
        data, later = file["data"], file.create_group("later")
        file.create_dataset("a_list", data=[later.ref, h5py.Reference()], dtype=h5py.ref_dtype)
        data.attrs["corner"] = data.regionref[1:3, 2:4, 5]
        pair = np.dtype([("n", "i4"), ("to", h5py.ref_dtype)])
        file.create_dataset("pairs", data=np.array([(7, data.ref)], pair), chunks=(1,))
    round_trip("--lossless")
    with h5py.File("back.h5") as file:
        assert file[file["a_list"][0]].name == "/later"
        assert not file["a_list"][1]
        assert file[file["pairs"][0]["to"]].name == "/data"
        corner = file["data"].attrs["corner"]
        assert np.array_equal(file[corner][corner].ravel(), volume[1:3, 2:4, 5].ravel())


@pytest.mark.skipif(not (SHARED / "wild").is_dir(), reason="../shared/wild is absent")
def test_fill_value_that_is_a_reference_leads_to_the_copy():
    shutil.copyfile(SHARED / "wild" / "matlab73_tables_references.mat", "run.h5")
    with h5py.File("run.h5", "a") as file:
        file["volume"] = field((20, 33, 40))
    round_trip("--lossless")
    fills = [line for line in dump("h5dump", "-pH", "back.h5") if re.search(r'VALUE .*"', line)]
    assert fills
    assert all("/#refs#/a" in line for line in fills)


def test_large_attribute_survives_in_a_file_of_the_oldest_format():
    h5py.File("run.h5", "w").close()
    with h5py.File("run.h5", "a", libver="latest") as file:
        file["data"] = field((20, 33, 40))
        file["small"] = 1
        for item in (file["data"], file["small"], file.create_group("group")):
            item.attrs["table"] = np.arange(20000)
    round_trip("--abs 1")
    with h5py.File("back.h5") as file:
        assert all(item.attrs["table"][-1] == 19999 for item in file.values())


def test_ncdump_prints_the_same_header():
    with netCDF4.Dataset("run.h5", "w") as file:
        axes = [file.createDimension(*axis).name for axis in (("t", None), ("y", 33), ("x", 40))]
        file.title = "a run"
        file.createVariable("x", "f8", ["x"])[:] = np.arange(40)
        file.createVariable("names", str, ["x"])[0] = "first"
        weather = file.createEnumType("u1", "weather", {"dry": 0, "wet": 1})
        file.createVariable("sky", weather, ["x"], fill_value=0)
        for parent in (file, file.createGroup("inner")):
            variable = parent.createVariable("T", "f4", axes, zlib=True, fill_value=-1)
            variable.setncatts({name: 1 for name in "zyxwvutsrqpon"})
            variable[:] = field((20, 33, 40))
    assert round_trip("--rel 1e-3")["/inner/T"]["action"] == "compressed"
    cubelet("decompress packed.h5 -f -o back.h5 --no-record")
    assert dump("ncdump", "-hs", "run.h5") == dump("ncdump", "-hs", "back.h5")


@pytest.mark.parametrize(
    "storage",
    [
        {"compression": 6, "shuffle": True, "fletcher32": True},
        {"compression": "szip"},
        {"scaleoffset": 0},
        {"maxshape": (None, None, 40), "fillvalue": 3},
    ],
)
def test_chunks_and_lossless_filters_are_restored(storage):
    values = field((20, 33, 40), "i4")
    write("run.h5", values, chunks=(8, 16, 32), **storage)
    round_trip("--abs 2 -d data")
    cubelet("decompress packed.h5 --no-filters -o plain.h5")
    with h5py.File("run.h5") as old, h5py.File("back.h5") as new, h5py.File("plain.h5") as plain:
        assert filters(new["data"]) == filters(old["data"])
        assert filters(plain["data"]) == []
        assert new["data"].chunks == plain["data"].chunks == (8, 16, 32)
        assert new["data"].maxshape == old["data"].maxshape
        assert worst_error(values, new["data"][()]) <= 2


def test_lossy_filter_is_not_restored():
    write("run.h5", field((20, 33, 40)), scaleoffset=1)
    cubelet("compress run.h5 --abs 0.01 -d data")
    assert "not restored" in cubelet("decompress run.cbl.h5 -o back.h5").stderr
    assert worst_error(read("run.h5"), read("back.h5")) <= 0.01


def test_chunk_that_skipped_its_filter_is_read_as_it_is():
    values = field((16, 33, 40))
    with h5py.File("run.h5", "w") as file:
        data = file.create_dataset("data", values.shape, "f4", chunks=(8, 33, 40), compression=1)
        data[:8] = values[:8]
        data.id.write_direct_chunk((8, 0, 0), values[8:].tobytes(), filter_mask=1)
    round_trip("--lossless -d data")
    assert np.array_equal(read("back.h5"), values)


@pytest.mark.parametrize("fill", [0, -7])
def test_unwritten_chunks_stay_unwritten(fill):
    values = field((20, 20, 20))
    with h5py.File("run.h5", "w") as file:
        data = file.create_dataset("data", (900, 900, 900), "f4", chunks=(20,) * 3, fillvalue=fill)
        data[:20, :20, :20] = data[500:520, 20:40, 880:] = values
    assert round_trip("--abs 0.1 --brick 32x32x32")["/data"]["action"] == "compressed"
    with h5py.File("back.h5") as file:
        assert file["data"].id.get_num_chunks() == 2
        assert worst_error(file["data"][500:520, 20:40, 880:], values) <= 0.1


def test_dataset_with_an_absent_filter_is_copied_with_a_warning(volume):
    with h5py.File("run.h5", "a") as file:
        unknown = {"compression": 40999, "allow_unknown_filter": True, "chunks": volume.shape}
        file.create_dataset("odd", volume.shape, "f4", **unknown)
        file["odd"].id.write_direct_chunk((0, 0, 0), b"what it made")
    assert "40999" in cubelet("compress run.h5 --abs 1").stderr
    with h5py.File("run.cbl.h5") as file:
        assert file["odd"].id.read_direct_chunk((0, 0, 0)) == (0, b"what it made")
    cubelet("compare --strict run.h5 run.cbl.h5")


def test_indirect_datasets_keep_their_mappings_unless_named(volume):
    volume.tofile("values.bin")
    layout = h5py.VirtualLayout(volume.shape, "f4")
    layout[:] = h5py.VirtualSource("run.h5", "data", volume.shape)
    with h5py.File("top.h5", "w") as file:
        file["own"] = volume
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset(
            "external", volume.shape, "f4", external=[("values.bin", 0, volume.nbytes)]
        )
    round_trip("--abs 1", "top.h5")
    with h5py.File("back.h5") as file:
        assert file["virtual"].is_virtual
        assert file["external"].external
    round_trip("--abs 1 -d virtual -d external", "top.h5")
    for name in ("virtual", "external"):
        assert 0 < worst_error(read("back.h5", name), volume) <= 1
    assert pathlib.Path("values.bin").read_bytes() == volume.tobytes()
    cubelet("compress top.h5 --abs 1 -f -o values.bin", status=1)
    os.remove("run.h5")
    assert "run.h5" in cubelet("compress top.h5 --abs 1 -d virtual", status=1).stderr


def test_compressed_dataset_passes_through_untouched(volume):
    with h5py.File("run.h5", "a") as file:
        file["second"] = volume
    round_trip("--abs 0.1 -d data")
    cubelet("compress packed.h5 --abs 5 -o twice.h5")
    cubelet("decompress twice.h5 -d second -o half.h5")
    assert "sealed" in cubelet("verify half.h5").stdout.split(", ")
    assert datasets("info half.h5")["/data"]["error_limit"] == 0.1
    cubelet("decompress half.h5 -o whole.h5")
    assert np.array_equal(read("whole.h5"), read("back.h5"))


def test_file_with_nothing_to_do_is_copied_with_a_warning():
    write("run.h5", np.arange(10))
    assert re.search("nothing to compress.*rank 3", cubelet("compress run.h5 --abs 1").stderr)
    assert "nothing to decompress" in cubelet("decompress run.cbl.h5 -o back.h5").stderr
    assert pathlib.Path("back.h5").read_bytes() == pathlib.Path("run.h5").read_bytes()


def test_noise_is_copied_and_the_file_hardly_grows():
    values = np.random.default_rng(1).integers(0, 256, (60, 100, 100), "u1")
    write("run.h5", values)
    assert round_trip("--lossless --brick 32x32x32")["/data"]["action"] == "copied"
    assert os.path.getsize("packed.h5") <= 1.02 * os.path.getsize("run.h5")
    assert np.array_equal(read("back.h5"), values)
    warning = cubelet("compress run.h5 --lossless").stderr
    assert "/data (it would not shrink)" in warning
    assert "rank" not in warning


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("others", [{}, {"a": field((40, 40, 40)), "z": field((40, 40, 40))}])
def test_many_bricks_that_are_given_up_leave_no_gap(libver, others):
    arrays = others | {"data": np.random.default_rng(1).integers(0, 256, (160, 256, 256), "u1")}
    with h5py.File("run.h5", "w", libver=libver) as file:
        file.update(arrays)
    done = round_trip("--lossless --turbo --brick 32x32x32 --verify")
    assert {name for name in arrays if done[f"/{name}"]["action"] == "copied"} == {"data"}
    assert os.path.getsize("packed.h5") <= os.path.getsize("run.h5") + (1 << 20)
    for name, values in arrays.items():
        assert np.array_equal(read("back.h5", name), values)


def test_output_does_not_depend_on_the_thread_count(volume):
    for threads in (1, 3):
        cubelet(f"compress run.h5 --abs 0.1 --brick 16x16x32 --threads {threads} -o {threads}.h5")
    assert pathlib.Path("1.h5").read_bytes() == pathlib.Path("3.h5").read_bytes()


def test_groups_past_the_depth_limit_are_refused():
    with h5py.File("run.h5", "w") as file:
        file["g/" * 1001 + "x"] = 1
    assert "1000 deep" in cubelet("compress run.h5 --abs 1", status=1).stderr


@pytest.mark.skipif(not (SHARED / "wild").is_dir(), reason="../shared/wild is absent")
def test_netcdf_files_of_other_programs_keep_their_header_and_bounds():
    files = sorted((SHARED / "wild").glob("*.nc"))
    assert files
    for path in files:
        round_trip("--rel 1e-3", path)
        header = dump("ncdump", "-h", path)
        marked = dump("ncdump", "-h", "back.h5")
        assert [line for line in marked if ":cubelet_loss = " not in line] == header, path
        cubelet("decompress packed.h5 -f -o back.h5 --no-record")
        assert dump("ncdump", "-h", "back.h5") == header, path
        cubelet(f"compare {path} packed.h5")
