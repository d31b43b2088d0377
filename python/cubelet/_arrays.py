"""Whole arrays to bytes and back, in host memory or on a GPU."""

import warnings
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._dlpack import detached, exported, in_memory, is_foreign, on_gpu
from ._native import Envelope, ValueKind
from ._values import TYPES, Fill, fill_bits, fill_list, is_on, one_bound, one_speed, part_type
from .errors import ArgumentError, CubeletWarning, DamagedError


def _byte_array(data: Any) -> Any:
    if on_gpu(data):
        return data
    return np.frombuffer(np.from_dlpack(data) if hasattr(data, "__dlpack__") else data, np.uint8)


def _codable(array: Any) -> Any:
    """The array itself if it can be read where it lies, or else a copy."""
    if not on_gpu(array):
        array = np.asarray(array)
        part_type(array.dtype)
        if not array.dtype.isnative or any(stride % array.itemsize for stride in array.strides):
            array = array.astype(array.dtype.newbyteorder("="), order="C")
        array = np.require(array, requirements="A")
    if _native.inspect(exported(array))[3]:
        return array
    return array.flatten().reshape(array.shape)


def _as_masked(array: Any) -> "np.ma.MaskedArray[Any, Any] | None":
    """None unless it is masked."""
    if array is np.ma.masked:
        return np.ma.MaskedArray(0.0, mask=True)
    return array if isinstance(array, np.ma.MaskedArray) else None


def _unmasked(array: "np.ma.MaskedArray[Any, Any]") -> tuple[NDArray[Any], list[float]]:
    """The values with a missing one wherever they are masked, and that one."""
    part = part_type(array.dtype)
    if array.dtype.kind == "b" or not np.ma.is_masked(array):
        return array.filled(False), []
    if part.kind == "f":
        # The fill value is what the command's `decompress` shows there.
        with np.errstate(over="ignore"):
            stand_in = np.array(array.fill_value).astype(array.dtype)
        if array.dtype.kind == "c":
            return array.filled(complex(np.nan, np.nan)), []
        if stand_in == 0:
            return array.filled(np.nan), []
        return array.filled(stand_in.item()), [stand_in.item()]
    limits = np.iinfo(part)
    fill = int(array.fill_value)
    fill = fill if limits.min <= fill <= limits.max else limits.max
    return array.filled(fill), [fill]


def _encode_part(
    values: Any,
    bound: tuple[str, float],
    fills: list[float],
    speed: _native.Speed,
    bound_only: bool,
    keep_zeros: bool,
    device: str,
    threads: int,
    out: Any,
) -> tuple[bytes, int]:
    type_number, kind, _, _ = _native.inspect(exported(values))
    data, size, notes = _native.encode(
        exported(values),
        _native.Bound(*(("lossless", 0) if kind == ValueKind.BOOL else bound)),
        speed,
        bound_only,
        keep_zeros,
        fill_bits(fills, TYPES[type_number]),
        device,
        threads,
        exported(out),
    )
    for note in filter(None, notes):
        warnings.warn(note, CubeletWarning, stacklevel=3)
    return data, size


@overload
def encode(
    array: Any,
    *,
    abs: float | None = ...,
    rel: float | None = ...,
    pointwise: float | None = ...,
    psnr: float | None = ...,
    ratio: float | None = ...,
    lossless: bool = ...,
    fill: Fill = ...,
    zeros: Literal["keep", "loose"] = ...,
    fast: bool = ...,
    turbo: bool = ...,
    bound_only: bool = ...,
    device: str = ...,
    threads: int = ...,
    out: None = ...,
) -> bytes: ...
@overload
def encode(array: Any, *, out: Any, **options: Any) -> Any: ...
def encode(  # type: ignore[misc]
    array: Any,
    *,
    abs: float | None = None,
    rel: float | None = None,
    pointwise: float | None = None,
    psnr: float | None = None,
    ratio: float | None = None,
    lossless: bool = False,
    fill: Fill = None,
    zeros: Literal["keep", "loose"] = "keep",
    fast: bool = False,
    turbo: bool = False,
    bound_only: bool = False,
    device: str = "auto",
    threads: int = 0,
    out: Any = None,
) -> Any:
    """Compresses an array to within one bound, and returns the bytes.

    `array` is NumPy's, masked or not, of any rank and strides, or one that offers DLPack, such as
    CuPy's or PyTorch's; values on a GPU are coded there. NaN, the infinities and the numbers in
    `fill` come back exactly, and do not count toward the range. `device` is "auto", "cpu", "cuda"
    or "cuda:N", and 0 `threads` means one for each core.

    `fast` and `turbo` give up size for time. `bound_only` keeps the bound and the missing values
    above, and lets no guard tighten anything.

    `out` is an array of uint8, on the host or on the GPU, with room for `max_encoded_size`. The
    bytes are then written there, and the result is the slice of it that they fill.
    """
    bound = one_bound(lossless, abs=abs, rel=rel, pointwise=pointwise, psnr=psnr, ratio=ratio)
    speed, bound_only = one_speed(fast, turbo), is_on("bound_only", bound_only)
    if zeros not in ("keep", "loose"):
        raise ArgumentError(f"zeros={zeros!r} is neither 'keep' nor 'loose'")
    array = in_memory(array)
    masked = _as_masked(array)
    values, fills = (array, []) if masked is None else _unmasked(masked)
    values = _codable(values)
    _, kind, shape, _ = _native.inspect(exported(values))
    envelope = Envelope(shape, kind)
    mask = b""
    if masked is not None:
        flags = _codable(np.ma.getmaskarray(masked))
        mask, envelope.mask_bytes = _encode_part(
            flags, bound, [], speed, False, True, "cpu", threads, None
        )
        with np.errstate(over="ignore"):
            fill_value = np.array(masked.fill_value).astype(values.dtype).tobytes()
        envelope.fill_bits = np.frombuffer(fill_value.ljust(16, b"\0"), "<u8").tolist()
    room = None
    if out is not None:
        if envelope.is_needed():
            raise ArgumentError("out= takes plain integers and floats of rank 1 to 4 only")
        room = _byte_array(out)
    data, envelope.values_bytes = _encode_part(
        values,
        bound,
        fills + fill_list(fill),
        speed,
        bound_only,
        zeros == "keep",
        device,
        threads,
        room,
    )
    if room is not None:
        return room[: envelope.values_bytes]
    return b"".join((envelope.to_bytes(), data, mask)) if envelope.is_needed() else data


def max_encoded_size(shape: tuple[int, ...], dtype: DTypeLike) -> int:
    """Bytes of room that `encode(..., out=)` never exceeds for such an array."""
    return _native.max_encoded_bytes(TYPES.index(part_type(np.dtype(dtype))), shape)


def _split(data: Any, device: str, threads: int) -> tuple[Envelope, int, Any, Any]:
    """The array's description, the type that is coded, the bytes of the values and of the mask."""
    envelope = None if on_gpu(data) else Envelope.parse(data)
    if envelope is None:
        type_number, shape = _native.describe(exported(data), device, threads)
        return Envelope(shape, ValueKind.REAL), type_number, data, None
    values, mask = np.split(data[envelope.size_bytes() :], [envelope.values_bytes])
    type_number, shape = _native.describe(values, device, threads)
    if shape != _native.coded_shape(envelope.shape, envelope.kind):
        raise DamagedError("the values do not have the shape that the array's header gives")
    return envelope, type_number, values, mask if envelope.mask_bytes else None


def _dtype_of(type_number: int, kind: ValueKind) -> np.dtype[Any]:
    part = TYPES[type_number]
    if kind == ValueKind.COMPLEX:
        return np.promote_types(part, np.complex64)
    return np.dtype(bool) if kind == ValueKind.BOOL else part


def _decode_on_host(data: Any, out: NDArray[Any], device: str, threads: int) -> None:
    direct = out.dtype.isnative and out.flags.aligned
    direct = direct and not any(stride % out.itemsize for stride in out.strides)
    if direct and _native.inspect(out)[3]:
        _native.decode(exported(data), out, device, threads)
        return
    dense = np.empty(out.shape, out.dtype.newbyteorder("="))
    _native.decode(exported(data), dense, device, threads)
    out[...] = dense


def _require_fit(
    found: tuple[np.dtype[Any], tuple[int, ...]], wanted: tuple[np.dtype[Any], tuple[int, ...]]
) -> None:
    if found != wanted:
        raise ArgumentError(
            f"out= is {found[0]} of shape {found[1]}, but the bytes hold {wanted[0]} of shape "
            f"{wanted[1]}"
        )


def decode(data: Any, *, device: str = "auto", out: Any = None, threads: int = 0) -> Any:
    """Restores an array from the bytes that `encode` gave, wherever those lie.

    The result is a NumPy array in native byte order, masked if the original was. With `device`
    "cuda" or "cuda:N" it stays on that GPU, as an object for `torch.from_dlpack` or
    `cupy.from_dlpack`. `out` is an array of the right type and shape, on the host or on a GPU, to
    fill and return.
    """
    envelope, type_number, values, mask = _split(_byte_array(data), device, threads)
    dtype, shape = _dtype_of(type_number, envelope.kind), tuple(envelope.shape)
    if is_foreign(out) or (out is None and device.startswith("cuda")):
        if mask is not None:
            raise ArgumentError("a masked array can be decoded into NumPy's arrays only")
        if out is None:
            out = _native.empty_on_gpu(shape, type_number, envelope.kind, device, threads)
        target = detached(out)
        out_type, out_kind, out_shape, _ = _native.inspect(exported(target))
        _require_fit((_dtype_of(out_type, out_kind), tuple(out_shape)), (dtype, shape))
        _native.decode(exported(values), exported(target), device, threads)
        return out

    if out is None:
        out = np.empty(shape, dtype)
    if not hasattr(out, "__array__") or not (
        isinstance(out, np.ndarray) or hasattr(out, "__dlpack__")
    ):
        raise TypeError(f"out= must be an array in memory, not {type(out).__name__}")
    target = np.asarray(detached(out))
    _require_fit((target.dtype.newbyteorder("="), target.shape), (dtype, shape))
    if not target.flags.writeable:
        raise ArgumentError("out= is read-only")
    _decode_on_host(values, target, device, threads)
    if mask is None:
        if isinstance(out, np.ma.MaskedArray):
            out.mask = False
        return out
    flags = np.empty(shape, bool)
    _decode_on_host(mask, flags, "cpu", threads)
    result = out if isinstance(out, np.ma.MaskedArray) else np.ma.MaskedArray(target)
    result.mask = flags
    result.fill_value = np.array(envelope.fill_bits, "<u8").view(dtype)[0]
    return result
