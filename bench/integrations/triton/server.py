"""The real tritonserver, on loopback, from the environment that `scripts/setup --test` keeps apart."""

from __future__ import annotations

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ingot.serve import files
from ingot.serve.server import Addresses, is_ready

PREFIX = Path(os.environ.get("TRITON_PREFIX", Path(sys.prefix, "triton")))
PYTHON = PREFIX / "bin" / "python"
PACKAGES = next(PREFIX.glob("lib/*/site-packages"), PREFIX)
HOME = PACKAGES / "pytriton" / "tritonserver"
PROGRAM = HOME / "bin" / "tritonserver"


def free_addresses(host: str = "127.0.0.1") -> Addresses:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    sockets = [socket.create_server((host, 0), family=family) for _ in range(3)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return Addresses(host, *ports)


def apart() -> dict[str, str]:
    """The variables of a process that has the packages of Triton's environment, and none of this one's."""
    return os.environ | {"PYTHONPATH": str(PACKAGES), "ORT_DISABLE_TELEMETRY": "1"}


def ask(addresses: Addresses, path: str, method: str = "GET") -> Any:
    connection = http.client.HTTPConnection(addresses.host, addresses.http_port)
    connection.request(method, f"/v2/{path}")
    answer = connection.getresponse().read()
    connection.close()
    return json.loads(answer or "{}")


def parameters(values: Mapping[str, object]) -> str:
    return "".join(
        f'parameters {{ key: "{key}" value {{ string_value: "{values[key]}" }} }}\n' for key in values
    )


def instance_group(device: str, count: int = 1) -> str:
    return f"instance_group {{ kind: KIND_{'CPU' if device == 'cpu' else 'GPU'} count: {count} }}\n"


class Server:
    """It loads a model when it is told to."""

    def __init__(self, folder: Path, *flags: str, backends: Path | None = None) -> None:
        self.addresses = free_addresses()
        self.repository, self.log = folder / "repository", folder / "server.log"
        self.repository.mkdir(exist_ok=True)
        own = [
            f"--model-repository={self.repository}",
            f"--backend-directory={backends or files.backend_folder()}",
            "--model-control-mode=explicit",
            "--strict-readiness=false",
            "--allow-gpu-metrics=false",
        ]
        with self.log.open("w") as log:
            command = [PROGRAM, *self.addresses.flags(), *own, *flags]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=apart())
        while not is_ready(self.addresses):
            self._require(self.process.poll() is None)
            time.sleep(0.01)

    def write(
        self, name: str, content: Any, configuration: str = "", file: str = "model.onnx", version: int = 1
    ) -> None:
        """`content` is bytes, or an ONNX model."""
        folder = self.repository / name
        (folder / str(version)).mkdir(parents=True, exist_ok=True)
        data = content.SerializeToString() if hasattr(content, "SerializeToString") else content
        (folder / str(version) / file).write_bytes(data)
        if configuration:
            (folder / "config.pbtxt").write_text(configuration)

    def try_load(self, name: str) -> str | None:
        """Returns the server's message, if it fails."""
        return ask(self.addresses, f"repository/models/{name}/load", "POST").get("error")

    def load(self, name: str) -> Any:
        """Returns the completed configuration."""
        if failure := self.try_load(name):
            raise RuntimeError(failure)
        return ask(self.addresses, f"models/{name}/config")

    def unload(self, name: str) -> None:
        ask(self.addresses, f"repository/models/{name}/unload", "POST")

    def statistics(self, name: str) -> Any:
        return ask(self.addresses, f"models/{name}/stats")["model_stats"][0]

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def close(self) -> None:
        """Fails unless the server ends in good order."""
        self.process.terminate()
        self._require(self.process.wait() == 0)

    def _require(self, is_well: bool) -> None:
        if not is_well:
            raise RuntimeError(f"tritonserver has failed:\n{self.log.read_text()}")
