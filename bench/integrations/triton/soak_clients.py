"""The clients of soak.py, for Triton's own environment. They print a line of counts now and then.

python soak_clients.py HTTP_ADDRESS GRPC_ADDRESS TABLES.npy CLIENTS REQUESTS
"""

from __future__ import annotations

import collections
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any

import numpy as np
import tritonclient.grpc
import tritonclient.http
from numpy.typing import NDArray
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

REPORTS = 20
SHARE_OF_EACH_FAULT = 0.02
LONGEST = 48


def make_request(random: np.random.Generator, vocabulary: int) -> tuple[dict[str, NDArray[Any]], str | None]:
    """The inputs and, if they are bad, what the error must say."""
    tokens = random.integers(0, vocabulary, (random.integers(1, 4), random.integers(2, LONGEST)))
    feed = {"tokens": tokens, "mask": np.ones(tokens.shape, np.float32)}
    fault = int(random.random() / SHARE_OF_EACH_FAULT)
    if fault == 0:
        tokens[-1, -1] = vocabulary + random.integers(1000)
        return feed, f"index {tokens[-1, -1]} "
    if fault == 1:
        return feed | {"mask": np.ones((len(tokens), LONGEST), np.float32)}, str(LONGEST)
    if fault == 2:
        return feed | {"tokens": tokens.astype(np.int32)}, "INT32"
    return feed, None


def outcome(module: ModuleType, client: Any, random: np.random.Generator, tables: NDArray[Any]) -> str:
    feed, cause = make_request(random, tables.shape[1])
    inputs = [
        module.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
        for name, array in feed.items()
    ]
    try:
        result = client.infer("model", inputs)
    except InferenceServerException as error:
        return "refused with its cause" if cause and cause in error.message() else f"lost: {error.message()}"
    response = result.get_response()
    version = int(response["model_version"] if isinstance(response, dict) else response.model_version)
    if cause is None:
        rows = tables[version - 1][feed["tokens"]]
        expected, actual = np.tanh(rows - rows.mean(axis=1, keepdims=True)), result.as_numpy("centred")
        if actual.shape == expected.shape and np.allclose(actual, expected, atol=1e-5):
            return f"right from version {version}"
    return "wrong"


def main() -> None:
    addresses = {tritonclient.http: sys.argv[1], tritonclient.grpc: sys.argv[2]}
    tables, clients, requests = np.load(sys.argv[3]), int(sys.argv[4]), int(sys.argv[5])
    counts: collections.Counter[str] = collections.Counter()
    counting = threading.Lock()

    def send(number: int) -> None:
        module, random = list(addresses)[number % 2], np.random.default_rng(number)
        with module.InferenceServerClient(addresses[module]) as client:
            for _ in range(number, requests, clients):
                kind = outcome(module, client, random, tables)
                with counting:
                    counts[kind] += 1
                    if counts.total() % (requests // REPORTS) == 0 or counts.total() == requests:
                        print(json.dumps(counts), flush=True)

    with ThreadPoolExecutor(clients) as threads:
        list(threads.map(send, range(clients)))


if __name__ == "__main__":
    main()
