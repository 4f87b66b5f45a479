"""Runs tritonserver."""

from __future__ import annotations

import contextlib
import http.client
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ingot.error import Error

_SECONDS_BETWEEN_CHECKS = 0.05


@dataclass(frozen=True)
class Addresses:
    host: str
    http_port: int
    grpc_port: int
    metrics_port: int

    def of(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def flags(self) -> list[str]:
        """Triton's own default for each address is every interface, and its environment can open more."""
        flags = ["--allow-sagemaker=false", "--allow-vertex-ai=false"]
        host = self.of(0).removesuffix(":0")
        for name, port in self._ports().items():
            address = host if name == "grpc" or ":" not in host else f"ipv6:{self.host}"
            flags += [f"--allow-{name}=true", f"--{name}-address={address}", f"--{name}-port={port}"]
        return flags

    def check_free(self) -> None:
        """Triton finds out only once it has loaded the models."""
        with contextlib.ExitStack() as held:
            for name, port in self._ports().items():
                family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
                try:
                    held.enter_context(socket.create_server((self.host, port), family=family))
                except OSError as error:
                    reason = f"cannot listen on {self.of(port)}: {error.strerror}"
                    raise Error(f"{reason}; give another --{name}-port or --host", "io") from None

    def _ports(self) -> dict[str, int]:
        return {"http": self.http_port, "grpc": self.grpc_port, "metrics": self.metrics_port}


def is_ready(addresses: Addresses) -> bool:
    connection = http.client.HTTPConnection(addresses.host, addresses.http_port, timeout=1)
    try:
        connection.request("GET", "/v2/health/ready")
        return connection.getresponse().status == http.HTTPStatus.OK
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def run(program: Path, flags: Sequence[str], addresses: Addresses, when_ready: Callable[[], None]) -> int:
    """Until the server ends, which a signal to this process asks it to. Returns its status."""
    with subprocess.Popen([program, *addresses.flags(), *flags]) as server:
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, lambda *_: server.terminate())
        while server.poll() is None:
            if is_ready(addresses):
                when_ready()
                break
            time.sleep(_SECONDS_BETWEEN_CHECKS)
        return server.wait()
