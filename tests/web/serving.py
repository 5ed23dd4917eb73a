"""The real `casekin serve`, in a process of its own."""

import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import httpx


@dataclass(frozen=True)
class Running:
    process: subprocess.Popen
    link: str
    address: str
    token: str
    api: httpx.Client

    def get(self, path, **params):
        return self.api.get(path, params=params).raise_for_status().json()


def client(address, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=f"{address}/api", headers=headers, timeout=120, trust_env=False)


@contextmanager
def served(index):
    command = [sys.executable, "-m", "casekin", "serve", "--port", "0", "--no-browser"]
    with subprocess.Popen(
        [*command, "--index", index], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            link = process.stdout.readline().strip()
            address, token = link.split("/?token=")
            with client(address, token) as api:
                yield Running(process, link, address, token, api)
        finally:
            process.terminate()
