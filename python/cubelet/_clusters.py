"""Has the workers of each Dask client import cubelet, so that they read what the client can."""

import sys
from types import ModuleType
from typing import Any


def _plugin() -> Any:
    # A local class travels by value, so a scheduler or a worker without cubelet can unpickle it.
    class ImportCubelet(sys.modules["distributed"].WorkerPlugin):  # type: ignore[misc]
        name = "import-cubelet"
        idempotent = True

        def setup(self, worker: object) -> None:
            import importlib.util

            if importlib.util.find_spec("cubelet"):
                importlib.import_module("cubelet")

    return ImportCubelet()


def _serve(client: Any) -> None:
    async def once_started() -> None:
        await client
        await client.register_plugin(_plugin())

    if client.asynchronous:
        client.loop.add_callback(once_started)
    elif client.status == "running":
        client.register_plugin(_plugin())


def _extend(client: Any) -> None:
    """A client makes its extensions just before it starts."""

    def start(**options: object) -> None:
        del client.start
        client.start(**options)
        _serve(client)

    client.start = start


def serve_every_client(clients: ModuleType) -> None:
    """The current one and all later ones. `clients` is the module `distributed.client`."""
    clients.DEFAULT_EXTENSIONS["cubelet"] = _extend
    try:
        current = clients.default_client()
    except ValueError:
        return
    _serve(current)
