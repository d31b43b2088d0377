"""Gives the filter to each copy of libhdf5 that Python loads, here and on Dask's workers.

HDF5_PLUGIN_PATH is left alone: netCDF4 finds its own filters only while that is unset.
"""

import os
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from types import ModuleType

from .errors import CubeletWarning

_BIN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin")
PROGRAM = os.path.join(_BIN, "cubelet")
PLUGIN_PATH = os.path.join(_BIN, "plugin")


def _register(host: ModuleType) -> None:
    import ctypes

    plugin = ctypes.CDLL(os.path.join(PLUGIN_PATH, "libh5cubelet.so"))
    plugin.H5PLget_plugin_info.restype = ctypes.c_void_p
    # A symbol is also sought in what the extension links. The GIL stays held, since that libhdf5
    # need not be thread-safe.
    register = getattr(ctypes.PyDLL(host.__file__), "H5Zregister", None)
    if register is None or register(ctypes.c_void_p(plugin.H5PLget_plugin_info())) < 0:
        warnings.warn(
            f"cannot give the filter to {host.__name__}; add {PLUGIN_PATH} to HDF5_PLUGIN_PATH",
            CubeletWarning,
            stacklevel=2,
        )


def _serve_clusters(clients: ModuleType) -> None:
    from ._clusters import serve_every_client

    serve_every_client(clients)


# An extension module of each package that brings a libhdf5, and Dask's client.
_HOSTS: dict[str, Callable[[ModuleType], None]] = {
    **dict.fromkeys(["h5py.h5z", "netCDF4._netCDF4", "tables.utilsextension"], _register),
    "distributed.client": _serve_clusters,
}


class _HostLoader(ExtensionFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _HOSTS[self.name](module)


class _SourceHostLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _HOSTS[self.name](module)


class _HostFinder:
    """Finds a host as the other finders do, and has it given the filter once it is loaded."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _HOSTS:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _HostFinder))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and isinstance(spec.loader, ExtensionFileLoader):
            spec.loader = _HostLoader(spec.loader.name, spec.loader.path)
        elif spec is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _SourceHostLoader(spec.loader.name, spec.loader.path)
        return spec


def serve_every_host() -> None:
    """Those that are loaded now, and those that will be."""
    sys.meta_path.insert(0, _HostFinder())
    for name, serve in _HOSTS.items():
        if host := sys.modules.get(name):
            serve(host)
