"""Other libraries' arrays, as DLPack and NumPy see them."""

import contextlib
import sys
from typing import Any

import numpy as np

# DLPack's numbers for a GPU's own and its managed memory, and for CUDA's default stream.
_GPU_MEMORIES = (2, 13)
_DEFAULT_STREAM = 1


def _is_cuda_tensor(array: Any) -> bool:
    """PyTorch's own `__dlpack__` is slow beside a whole call, so its plain tensors go round it."""
    torch = sys.modules.get("torch")
    return torch is not None and type(array) is torch.Tensor and array.is_cuda


def on_gpu(array: Any) -> bool:
    if _is_cuda_tensor(array):
        return True
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _GPU_MEMORIES


def is_foreign(array: Any) -> bool:
    """True if only DLPack reaches its values."""
    return on_gpu(array) or (hasattr(array, "__dlpack__") and not hasattr(array, "__array__"))


def _own_gpu(array: Any) -> contextlib.AbstractContextManager[object]:
    """PyTorch exports only from the current GPU, and CuPy orders its work on that one's stream."""
    index = array.__dlpack_device__()[1]
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    guard: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
    if torch and isinstance(array, torch.Tensor):
        guard = torch.cuda.device(index)
    elif cupy and isinstance(array, cupy.ndarray):
        guard = cupy.cuda.Device(index)
    return guard


def _capsule(array: Any, **options: int) -> object:
    try:
        # Only a capsule of version 1 can say that an array is read-only.
        return array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        return array.__dlpack__(**options)


def stream_for(first: Any, second: Any) -> int:
    """The handle of the CUDA stream to work on: PyTorch's current one, or else the default."""
    for array in (first, second):
        if _is_cuda_tensor(array):
            handle: int = sys.modules["torch"].cuda.current_stream(array.get_device()).cuda_stream
            return handle
    return 0


def exported(array: Any, stream: int) -> object:
    """What one native call takes. The stream waits for the work queued on the array."""
    if _is_cuda_tensor(array) and not (array.is_conj() or array.is_sparse):
        return sys.modules["torch"].utils.dlpack.to_dlpack(array)
    if not on_gpu(array):
        return _capsule(array) if is_foreign(array) else array
    with _own_gpu(array):
        return _capsule(array, stream=stream or _DEFAULT_STREAM)


def detached(array: Any) -> Any:
    """PyTorch exports no tensor that records gradients."""
    return array.detach() if getattr(array, "requires_grad", False) else array


def in_memory(array: Any) -> Any:
    """An array on a GPU as it is, and any other as NumPy's, with its mask if it has one."""
    if _is_cuda_tensor(array):
        return detached(array)
    if hasattr(array, "__dask_graph__"):
        array = array.compute()  # NumPy's conversion would drop the mask
    array = detached(array)
    if on_gpu(array):
        return array
    if is_foreign(array):
        return np.from_dlpack(array)
    if not isinstance(array, list | tuple) or all(map(np.isscalar, array)):
        return np.asanyarray(array)
    parts = [in_memory(part) for part in array]
    return np.ma.stack(parts) if any(map(np.ma.isMaskedArray, parts)) else np.asarray(parts)
