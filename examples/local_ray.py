"""Keeps a Ray cluster on this machine: on loopback, and with no request to any other address."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

# Finding a TPU would ask Google's metadata server about it.
NODE: dict[str, Any] = {"resources": {"TPU": 0}, "object_store_memory": 200 << 20}
HEAD: dict[str, Any] = NODE | {"include_dashboard": False}


def confine() -> None:
    """For this process and its children. Ray reads some of these when it is imported."""
    if "ray" in sys.modules and sys.modules["ray._private.ray_constants"].ENABLE_RAY_CLUSTER:
        raise RuntimeError("Ray was imported before it was confined")
    # Even with statistics off, Ray asks the clouds' metadata servers where it runs, unless this file exists.
    home = Path(tempfile.mkdtemp(prefix="ray-home-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    os.environ.pop("RAY_ADDRESS", None)
    os.environ.update(
        HOME=str(home),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL="",  # Otherwise it still reports that they are off.
        # Despite its name, this is what keeps a node on 127.0.0.1 on Linux too.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        # These two listen on every interface.
        RAY_SERVE_ENABLE_HA_PROXY="0",
        RAY_SERVE_ENABLE_DIRECT_INGRESS="0",
    )


def runtime_env() -> dict[str, Any]:
    """For `ray.init`. Serve's replicas open a gRPC port on every interface, with no setting for that."""

    def listen_on_loopback() -> None:
        from grpc.aio._server import Server

        add_port = Server.add_insecure_port
        Server.add_insecure_port = lambda server, address: add_port(
            server, address.replace("[::]", "127.0.0.1")
        )

    return {"worker_process_setup_hook": listen_on_loopback}
