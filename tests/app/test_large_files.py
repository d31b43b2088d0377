"""Files and chunks that are large enough to be read and written in other ways than small ones."""

import pathlib
import tempfile

import h5py
import numpy as np
import pytest
from support import cubelet, field, read, round_trip, worst_error, write


@pytest.fixture
def in_memory():
    if not pathlib.Path("/dev/shm").is_dir():
        pytest.skip("there is no tmpfs")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield pathlib.Path(folder)


@pytest.mark.parametrize("storage", [{}, {"chunks": (3, 512, 512)}])
def test_output_in_tmpfs_has_the_bytes_that_it_has_on_a_disk(in_memory, storage):
    values = np.random.default_rng(1).integers(0, 1 << 28, (21, 512, 512), "i4")
    write("run.h5", values, **storage)
    for folder in (in_memory, pathlib.Path()):
        cubelet(f"compress run.h5 -o {folder}/packed.h5 --lossless --turbo --verify")
        cubelet(f"decompress {folder}/packed.h5 -o {folder}/back.h5 --threads 1")
    for name in ("packed.h5", "back.h5"):
        assert (in_memory / name).read_bytes() == pathlib.Path(name).read_bytes()
    cubelet(f"decompress packed.h5 -o {in_memory}/threads.h5 --threads 4")
    assert np.array_equal(read(in_memory / "threads.h5"), values)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "c8"])
def test_parts_of_large_plain_chunks_are_read_where_they_lie(dtype):
    values = field((9, 300, 700), dtype)
    with h5py.File("run.h5", "w") as file:
        data = file.create_dataset("data", values.shape, dtype, chunks=(4, 256, 600))
        data[:8] = values[:8]
    values[8:] = 0
    round_trip("--abs 0.1 --turbo --verify --memory 32M")
    assert 0 < worst_error(read("back.h5").real, values.real) <= 0.1


def test_gzip_that_is_restored_over_noisy_low_bytes_reads_back():
    values = field((4, 256, 256))
    write("run.h5", values, chunks=(2, 256, 256), shuffle=True, compression=1)
    round_trip("--lossless")
    assert np.array_equal(read("back.h5"), values)
    sizes = [pathlib.Path(name).stat().st_size for name in ("run.h5", "back.h5")]
    assert sizes[1] < 1.02 * sizes[0]


@pytest.mark.parametrize("dtype", ["<f4", ">i2", "c8"])
@pytest.mark.parametrize("storage", [{}, {"compression": 1, "shuffle": True}, {"fletcher32": True}])
def test_chunks_that_slabs_cut_come_back_whole(dtype, storage):
    values = (100 * field((70, 150, 333))).astype(dtype)
    values[:, 50:100] = values[:45, :, 200:] = 7
    with h5py.File("run.h5", "w") as file:
        fill = np.array(7, dtype)
        data = file.create_dataset(
            "data", values.shape, dtype, chunks=(45, 50, 100), fillvalue=fill, **storage
        )
        data[:, :50, :200], data[:, 100:, :200] = values[:, :50, :200], values[:, 100:, :200]
        data[45:, :50], data[45:, 100:] = values[45:, :50], values[45:, 100:]
        written = data.id.get_num_chunks()
    cubelet("compress run.h5 -o packed.h5 --lossless --turbo --brick 32x32x64")
    cubelet("decompress packed.h5 -o back.h5 --memory 2M --threads 3")
    assert np.array_equal(read("back.h5"), values)
    with h5py.File("back.h5") as file:
        assert file["data"].id.get_num_chunks() == written
