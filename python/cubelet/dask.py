"""Compression of files on a `dask.distributed` cluster.

The command runs here as the one writer, and describes each pass over a dataset as tasks. A worker
hands its task to a process of its own, which reads the box and codes the bricks. Tasks change
nothing, so Dask can repeat those of a worker that is lost.
"""

import collections
import contextlib
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, cast

import distributed

from ._files import Path, Paths, as_list, one_or_all, run
from ._registration import PROGRAM
from .errors import Error

# A message is its kind and its length, and then its bytes. formats/cluster/channel.hpp has the
# other side.
_HEAD = struct.Struct("<cQ")
_NEXT, _TASK, _END, _RESULT, _FAILURE = b"N", b"T", b"E", b"R", b"F"
_MOST_THREADS = 4096  # that the command takes


def _send(stream: IO[bytes], kind: bytes, body: bytes = b"") -> None:
    stream.write(_HEAD.pack(kind, len(body)))
    stream.write(body)
    stream.flush()


def _receive(stream: IO[bytes]) -> tuple[bytes, bytes]:
    head = stream.read(_HEAD.size)
    if len(head) == _HEAD.size:
        kind, size = _HEAD.unpack(head)
        if len(body := stream.read(size)) == size:
            return kind, body
    raise ConnectionError("the other process has ended")


class _Process:
    """A `cubelet work` on a worker's machine. It ends with its socket, even if the worker dies."""

    def __init__(self, device: str, rank: int) -> None:
        words = [PROGRAM, "work", "--threads", "1", "--device", device, "--rank", str(rank)]
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._process = subprocess.Popen(words, stdin=theirs.fileno())
            self._stream = cast(IO[bytes], ours.makefile("rwb"))

    def answer(self, task: bytes) -> tuple[bytes, bytes]:
        try:
            _send(self._stream, _TASK, task)
            return _receive(self._stream)
        except ConnectionError:
            raise Error(f"a worker's cubelet ended with status {self.stop()}") from None

    def stop(self) -> int:
        with contextlib.suppress(OSError):
            self._stream.close()
        return self._process.wait()


# On a worker: for each call of `compress` under way, the processes that wait for a task.
_idle: dict[str, list[_Process]] = {}
_ended: collections.deque[str] = collections.deque(maxlen=1000)
_lock = threading.Lock()


def _view_of_gpus(dask_worker: Any) -> tuple[str, str, str]:
    return str(dask_worker.name), socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES", "")


def _own_rank(ranks: dict[str, int]) -> int:
    """A worker that has joined since then guesses, unless dask-cuda has chosen for it."""
    guess = 0 if "dask_cuda" in sys.modules else os.getpid()
    return ranks.get(str(distributed.get_worker().name), guess)


def _work(task: bytes, job: str, device: str, ranks: dict[str, int]) -> tuple[bytes, bytes]:
    with _lock:
        process = _idle[job].pop() if _idle.get(job) else None
    if process is None:
        process = _Process(device, _own_rank(ranks))
    answer = process.answer(task)
    with _lock:
        if job in _ended:
            process.stop()
        else:
            _idle.setdefault(job, []).append(process)
    return answer


def _release(job: str) -> None:
    with _lock:
        _ended.append(job)
        for process in _idle.pop(job, []):
            process.stop()


class _Dispatcher:
    """Takes the writer's tasks to the cluster, and brings the results back in their order."""

    def __init__(self, client: Any, device: str) -> None:
        self._client = client
        self._job = uuid.uuid4().hex
        self._stopping = threading.Event()
        self._device = device
        # Only a task makes an adaptive cluster start a worker.
        client.submit(int, pure=False).result()
        self.threads = self._count_threads()

    def _ranks(self) -> dict[str, int]:
        """Among workers that see the same GPUs in the same order, so that each takes another."""
        peers: collections.defaultdict[object, list[str]] = collections.defaultdict(list)
        for name, *view in sorted(self._client.run(_view_of_gpus, on_error="ignore").values()):
            peers[tuple(view)].append(name)
        return {name: rank for names in peers.values() for rank, name in enumerate(names)}

    def _count_threads(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def _result_of(self, future: Any) -> tuple[bytes, bytes]:
        while not self._stopping.is_set():
            with contextlib.suppress(TimeoutError, distributed.TimeoutError):
                answer: tuple[bytes, bytes] = future.result(timeout=1)
                return answer
        raise ConnectionError("the writer has ended")

    def _serve_pass(self, writer: IO[bytes]) -> None:
        waiting: collections.deque[Any] = collections.deque()
        most_waiting = 2 * self._count_threads() + 1
        options = {"job": self._job, "device": self._device, "ranks": self._ranks()}
        more = True
        while more or waiting:
            if more and len(waiting) < most_waiting:
                _send(writer, _NEXT)
                kind, task = _receive(writer)
                if more := kind != _END:
                    key = f"cubelet-{uuid.uuid4().hex}"
                    submit = self._client.submit
                    waiting.append(submit(_work, task, key=key, retries=1, **options))
            else:
                _send(writer, *self._result_of(waiting.popleft()))
                most_waiting = 2 * self._count_threads() + 1  # the cluster may have grown

    def _serve(self, connection: socket.socket) -> None:
        # The writer hangs up when it needs no more of a pass, and reports its own failures.
        with contextlib.suppress(OSError), connection, connection.makefile("rwb") as stream:
            writer = cast(IO[bytes], stream)
            try:
                self._serve_pass(writer)
            except Exception as error:
                _send(writer, _FAILURE, f"on the cluster: {type(error).__name__}: {error}".encode())

    def _accept(self, listener: socket.socket) -> None:
        # The writer has a pass open for each file that it works on, at most one for each thread.
        with ThreadPoolExecutor(_MOST_THREADS) as pool, contextlib.suppress(OSError):
            while True:
                pool.submit(self._serve, listener.accept()[0])

    @contextlib.contextmanager
    def listening(self) -> Iterator[str]:
        """Gives the path of a socket that only this user can reach."""
        with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
            path = os.path.join(folder, "s")
            # An address holds 107 bytes, which a path under TMPDIR may exceed.
            descriptor = os.open(folder, os.O_PATH)
            try:
                listener.bind(f"/proc/self/fd/{descriptor}/s")
            finally:
                os.close(descriptor)
            listener.listen()
            acceptor = threading.Thread(target=self._accept, args=[listener], daemon=True)
            acceptor.start()
            try:
                yield path
            finally:
                self._stopping.set()
                listener.shutdown(socket.SHUT_RDWR)
                acceptor.join()
                self._client.run(_release, self._job, on_error="ignore")


def compress(
    inputs: Paths,
    output: Path | None = None,
    *,
    client: distributed.Client | None = None,
    device: str = "auto",
    **options: Any,
) -> Any:
    """As `cubelet.compress`, with the reading and coding of volumes done by the cluster's workers.

    They need cubelet, and must find the inputs under the same paths as this process, which writes
    the outputs. `device` is theirs. Without a `client`, the current one is used.
    """
    dispatcher = _Dispatcher(client or distributed.get_client(), device)
    with dispatcher.listening() as path:
        own = {"output": output, "device": "cpu", "workers": path}
        options = {"threads": min(dispatcher.threads, _MOST_THREADS), **options, **own}
        return one_or_all(inputs, run("compress", as_list(inputs), options))
