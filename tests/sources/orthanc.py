"""A real Orthanc with its DICOMweb plugin, for tests and benchmarks.

It listens on every interface, so it starts only where loopback is the only one.
"""

import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import requests

PROGRAM = shutil.which("Orthanc") or shutil.which("Orthanc", path="/usr/sbin")
PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
ISOLATE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
"""Put this before a command to run it in a network namespace that has only loopback."""


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def what_is_missing():
    """Why Orthanc cannot be run here, or None."""
    if not (PROGRAM and PLUGIN.exists()):
        return "Orthanc is not installed (Debian: orthanc and orthanc-dicomweb)"
    if (
        not shutil.which("unshare")
        or subprocess.run([*ISOLATE, "true"], capture_output=True).returncode
    ):
        return "no network namespace can be made (that needs unshare, iproute2 and the right to)"
    return None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Orthanc:
    def __init__(self, folder, **settings):
        self._folder, self._port = folder, free_port()
        self._settings = settings
        self.origin = f"http://127.0.0.1:{self._port}"
        self.url = f"{self.origin}/dicom-web"
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.auth = next(iter(settings.get("RegisteredUsers", {}).items()), None)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        if not is_isolated():
            raise RuntimeError("Orthanc may only start in a namespace that has only loopback.")
        settings = {
            "StorageDirectory": str(self._folder),
            "IndexDirectory": str(self._folder),
            "Plugins": [str(PLUGIN)],
            "HttpPort": self._port,
            "DicomServerEnabled": False,
            "SyncStorageArea": False,
            "OverwriteInstances": True,
            "KeepAlive": True,
            "TcpNoDelay": True,
            "AuthenticationEnabled": "RegisteredUsers" in self._settings,
            **self._settings,
        }
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / "orthanc.json").write_text(json.dumps(settings))
        with (self._folder / "orthanc.log").open("w") as log:
            self._process = subprocess.Popen([PROGRAM, self._folder / "orthanc.json"], stderr=log)
        while self._process.poll() is None:
            with suppress(requests.ConnectionError):
                return self.call("GET", "/system")
            time.sleep(0.05)
        raise RuntimeError((self._folder / "orthanc.log").read_text())

    def stop(self):
        self._process.kill()
        self._process.wait()

    def call(self, verb, path, data=None):
        """Use Orthanc's own REST API."""
        reply = self.session.request(verb, self.origin + path, data=data, timeout=30)
        reply.raise_for_status()
        return reply.json()

    def store(self, files):
        for file in files:
            self.call("POST", "/instances", file.read_bytes())

    def delete(self, uid):
        (found,) = self.call("POST", "/tools/lookup", uid)
        self.call("DELETE", found["Path"])
