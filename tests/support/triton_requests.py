"""Sends requests to Triton through triton_client.py, which has an interpreter of its own."""

import pickle
import subprocess
from pathlib import Path

import pytest
from bench.integrations.triton import server

needs_triton = pytest.mark.skipif(not server.PROGRAM.exists(), reason="there is no tritonserver")


class Client:
    def __init__(self, addresses):
        self._addresses = {
            "http": addresses.of(addresses.http_port),
            "grpc": addresses.of(addresses.grpc_port),
        }
        command = [server.PYTHON, Path(__file__).with_name("triton_client.py")]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=server.apart()
        )

    def infer_all(self, requests):
        """Sends them at once. Each has the arguments of triton_client.infer."""
        pickle.dump((self._addresses, requests), self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def infer(self, model, feed, **options):
        return self.infer_all([{"model": model, "feed": feed, **options}])[0]

    def close(self):
        self._process.communicate()
