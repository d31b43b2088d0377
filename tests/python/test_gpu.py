"""Arrays that stay on the GPU. With CUBELET_REQUIRE_GPU=1 these fail without one."""

import os

import numpy as np
import pytest
from helpers import field, follow, read, worst_error

import cubelet

if os.environ.get("CUBELET_REQUIRE_GPU") == "1":
    import torch
elif cubelet.gpu_count() == 0:
    pytest.skip("there is no GPU", allow_module_level=True)
else:
    torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2", "u1", "c8", "?"])
@pytest.mark.parametrize("shape", [(), (9000,), (70, 80, 90), (2, 3, 20, 30, 40)])
def test_tensors_are_coded_where_they_lie(shape, dtype):
    values = field(shape, dtype)
    data = cubelet.encode(torch.from_numpy(values).cuda(), abs=1)
    back = torch.from_dlpack(cubelet.decode(data, device="cuda"))
    assert back.is_cuda
    assert np.array_equal(back.cpu().numpy(), cubelet.decode(data, device="cpu"))
    assert worst_error(back.cpu().numpy().real, values.real) <= 1


@pytest.mark.parametrize("shape", [(70, 80, 90), (2, 3, 20, 30, 40)])
def test_views_and_parameters_are_taken(shape):
    tensor = torch.from_numpy(field(shape)).cuda().requires_grad_()
    view = tensor.transpose(0, -1)[::2]
    assert cubelet.encode(view, abs=0.1) == cubelet.encode(view.contiguous(), abs=0.1)


def test_values_and_bytes_stay_on_the_gpu_and_on_the_callers_stream():
    shape = (256, 256, 256)
    first = torch.from_numpy(field(shape)).cuda()
    room = torch.empty(cubelet.max_encoded_size(shape, "f4"), dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        values = first.clone()
        for _ in range(500):
            values += 1
        data = cubelet.encode(values, abs=0.1, out=room)
        out = torch.zeros(shape, device="cuda").transpose(0, 1)
        assert cubelet.decode(data, out=out) is out
        assert data.is_cuda
        assert (out.double() - values.double()).abs().max().item() <= 0.1


@pytest.mark.parametrize("speed", [{}, {"turbo": True}])
@pytest.mark.parametrize("shape", [(150, 170, 200), (640, 1024), (23, 9, 30, 41)])
def test_parts_are_those_of_the_host_wherever_each_side_lies(shape, speed):
    values = torch.from_numpy(field(shape)).cuda()
    room = torch.empty(cubelet.max_encoded_size(shape, "f4"), dtype=torch.uint8, device="cuda")
    on_gpu = cubelet.encode(values, abs=0.1, out=room, **speed)
    on_host = on_gpu.cpu().numpy().tobytes()
    parts = [
        {"region": np.s_[3:20, ..., 33:]},
        {"region": np.s_[::-7, 5]},
        {"coarse": 8},
        {"region": np.s_[1:], "coarse": 2},
    ]
    for part in parts:
        expected = cubelet.decode(on_host, device="cpu", **part)
        assert np.array_equal(cubelet.decode(on_gpu, **part), expected)
        for data in (on_gpu, on_host):
            new = torch.from_dlpack(cubelet.decode(data, device="cuda", **part))
            assert np.array_equal(new.cpu().numpy(), expected)
            out = torch.zeros((*expected.shape, 2), device="cuda")[..., 0]
            assert np.array_equal(cubelet.decode(data, out=out, **part).cpu().numpy(), expected)


def test_a_conjugate_view_is_refused_and_not_taken_for_its_base():
    values = torch.from_numpy(field((20, 30), "c8") * 1j).cuda().conj()
    with pytest.raises((BufferError, RuntimeError), match="conjugate"):
        cubelet.encode(values, abs=0.1)


def test_cupy_arrays_are_coded_where_they_lie():
    cupy = pytest.importorskip("cupy")
    values = cupy.asarray(field((70, 80, 90)))[:, 3:, ::2]
    data = cubelet.encode(values, abs=0.1)
    back = cupy.from_dlpack(cubelet.decode(data, device="cuda"))
    assert 0 < worst_error(back.get(), values.get()) <= 0.1
    assert (cubelet.decode(data, out=cupy.empty_like(values)) == back).all()


def test_tensors_in_host_memory_are_taken():
    tensor = torch.from_numpy(field((20, 30, 40)))
    out = cubelet.decode(cubelet.encode(tensor, abs=0.1), out=torch.empty_like(tensor))
    assert worst_error(out.numpy(), tensor.numpy()) <= 0.1


def test_the_recipe_for_checkpoints():
    recipe = follow("docs/recipes.md", "Checkpoints")
    values = torch.from_numpy(field((70, 80, 90))).cuda()
    back = torch.empty_like(values)
    recipe["save"]({"u": values}, "step")
    recipe["restore"]({"u": back}, "step")
    assert 0 < (back - values).abs().max().item() <= 1e-3


def test_dask_workers_code_on_the_gpu():
    distributed = pytest.importorskip("distributed")
    np.save("run.npy", field((200, 256, 256)))
    with distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        report = cubelet.dask.compress("run.npy", "spread.h5", rel=1e-3, device="cuda")
    assert report["device"].startswith("cuda")
    cubelet.compress("run.npy", "alone.h5", rel=1e-3, device="cpu")
    assert np.array_equal(read("spread.h5"), read("alone.h5"))
