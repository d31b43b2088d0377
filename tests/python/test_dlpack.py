"""Other libraries' arrays, with mocks for those on a GPU."""

import contextlib
import sys
import types

import dask.array
import numpy as np
import pytest
from helpers import field, worst_error

import cubelet
from cubelet import _dlpack

VALUES = field((8, 20, 30))


class Modern:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


class Legacy(Modern):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


@pytest.mark.parametrize("kind", [Modern, Legacy])
def test_host_arrays_that_offer_only_dlpack_go_both_ways(kind):
    room = np.zeros_like(VALUES)
    cubelet.decode(cubelet.encode(kind(VALUES.copy()), abs=0.1), out=kind(room))
    assert 0 < worst_error(room, VALUES) <= 0.1


def test_a_read_only_array_is_encoded_and_not_written_to():
    frozen = VALUES.copy()
    frozen.flags.writeable = False
    data = cubelet.encode(Modern(frozen), abs=0.1)
    with pytest.raises(TypeError):
        cubelet.decode(data, out=Modern(frozen))
    assert np.array_equal(frozen, VALUES)


def test_lazy_arrays_keep_their_masks():
    lazy = dask.array.ma.masked_greater(dask.array.from_array(VALUES, chunks=8), 80)
    for array in (lazy, list(lazy)):
        back = cubelet.decode(cubelet.encode(array, abs=0.1))
        assert np.array_equal(back.mask, VALUES > 80)


def test_a_tensor_is_exported_with_its_own_gpu_as_the_current_one(monkeypatch):
    current = [0]

    @contextlib.contextmanager
    def device(index):
        current.append(index)
        yield
        current.pop()

    class Tensor:
        def __dlpack_device__(self):
            return 2, 3

        def __dlpack__(self, **options):
            return current[-1], options

    class Parameter(Tensor):
        pass

    torch = types.SimpleNamespace(Tensor=Tensor, cuda=types.SimpleNamespace(device=device))
    monkeypatch.setitem(sys.modules, "torch", torch)
    assert _dlpack.exported(Parameter(), 0) == (3, {"max_version": (1, 0), "stream": 1})
    assert _dlpack.exported(Parameter(), 77) == (3, {"max_version": (1, 0), "stream": 77})
    assert current == [0]


def test_a_call_asks_for_each_plain_tensor_once_and_takes_its_stream(monkeypatch):
    asked = []

    class Tensor:
        is_cuda, is_sparse = True, False

        def __init__(self, values):
            self.values = values

        def __getitem__(self, index):
            return Tensor(self.values[index])

        def is_conj(self):
            return False

        def get_device(self):
            return 3

    def to_dlpack(tensor):
        asked.append("tensor")
        return tensor.values.__dlpack__()

    def current_stream(index):
        asked.append(f"stream of {index}")
        return types.SimpleNamespace(cuda_stream=0)

    torch = types.SimpleNamespace(
        Tensor=Tensor,
        cuda=types.SimpleNamespace(current_stream=current_stream),
        utils=types.SimpleNamespace(dlpack=types.SimpleNamespace(to_dlpack=to_dlpack)),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    room = Tensor(np.empty(cubelet.max_encoded_size(VALUES.shape, VALUES.dtype), np.uint8))
    back = Tensor(np.empty_like(VALUES))
    cubelet.decode(cubelet.encode(Tensor(VALUES.copy()), lossless=True, out=room), out=back)
    assert np.array_equal(back.values, VALUES)
    assert asked == ["stream of 3", "tensor", "tensor"] * 2
