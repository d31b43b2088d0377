"""Error-bounded compression of arrays and HDF5 files, on the GPU or the CPU.

Importing this package lets h5py, netCDF4 and xarray read cubelet's files.
"""

import importlib
from typing import TYPE_CHECKING

from . import _registration
from ._registration import PLUGIN_PATH
from .errors import (
    ArgumentError,
    CubeletWarning,
    DamagedError,
    DeviceError,
    Error,
    FileError,
    NewerFormatError,
)

__all__ = [
    "PLUGIN_PATH",
    "ArgumentError",
    "CubeletWarning",
    "DamagedError",
    "DeviceError",
    "Error",
    "FileError",
    "NewerFormatError",
    "compare",
    "compress",
    "decode",
    "decompress",
    "encode",
    "gpu_count",
    "hdf5_filter",
    "info",
    "max_encoded_size",
    "verify",
]

if TYPE_CHECKING:
    from . import dask as dask
    from . import numcodecs as numcodecs
    from . import zarr as zarr
    from ._arrays import decode, encode, max_encoded_size
    from ._chunks import hdf5_filter
    from ._files import compare, compress, decompress, info, verify
    from ._native import gpu_count

    __version__: str
else:
    # Loaded on first use: the command starts through this package and needs none of it, and Zarr
    # and Dask are optional.
    _HOMES = {
        **dict.fromkeys(["decode", "encode", "max_encoded_size"], "._arrays"),
        **dict.fromkeys(["compare", "compress", "decompress", "info", "verify"], "._files"),
        "gpu_count": "._native",
        "hdf5_filter": "._chunks",
    }

    def __getattr__(name: str) -> object:
        if name in ("dask", "numcodecs", "zarr"):
            return importlib.import_module(f".{name}", __name__)
        if name == "__version__":
            return importlib.import_module("._native", __name__).version()
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_HOMES[name], __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


_registration.serve_every_host()
