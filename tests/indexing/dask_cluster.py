"""A real Dask scheduler and worker processes on loopback, for tests and benchmarks."""

import os
import socket
import subprocess
import sys

from distributed import Client

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


class Cluster:
    def __init__(self):
        self.address = free_address()
        self.workers = []

    def __enter__(self):
        port = self.address.rpartition(":")[2]
        self.scheduler = _start("scheduler", "--port", port)
        self.client = Client(self.address, timeout=60, set_as_default=False)
        return self

    def __exit__(self, *error):
        self.client.close()
        self.stop_workers()
        self.scheduler.kill()
        self.scheduler.wait()

    def start_workers(self, count=1, before=(), **environment):
        """`before` is a command that each worker is started through."""
        options = ["--nthreads", "1", "--no-nanny", "--death-timeout", "30"]
        for _ in range(count):
            self.workers.append(
                _start("worker", self.address, *options, before=before, **environment)
            )
        self.client.wait_for_workers(sum(w.poll() is None for w in self.workers), timeout=60)

    def stop_workers(self):
        while self.workers:
            worker = self.workers.pop()
            worker.kill()
            worker.wait()


def _start(role, *arguments, before=(), **environment):
    command = [
        *before,
        sys.executable,
        "-m",
        f"distributed.cli.dask_{role}",
        *arguments,
        *_LOOPBACK,
    ]
    return subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.DEVNULL)
