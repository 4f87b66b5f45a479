"""ResNet-50 through Ray Data, with one worker for each core, beside the same engine in one process."""

from __future__ import annotations

import argparse
import os
import sys
import time

import numpy as np

import ingot
from bench.models import suite

sys.path.append(str(suite.ROOT / "examples"))

import local_ray

ROWS, BATCH = 384, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    suite.add_models_option(parser)
    path = suite.exported("resnet50", parser.parse_args().models)
    engine = ingot.load(path, device="cpu", input_formats="uint8:nhwc:scale1/255")
    pictures = np.random.default_rng(0).integers(0, 256, (ROWS, 224, 224, 3), np.uint8)
    start = time.perf_counter()
    expected = np.concatenate([engine(batch)["output"] for batch in np.split(pictures, ROWS // BATCH)])
    alone = ROWS / (time.perf_counter() - start)

    local_ray.confine()
    import ray

    cores = len(os.sched_getaffinity(0))
    ray.init("local", num_cpus=cores, **local_ray.HEAD | {"object_store_memory": 1 << 30})
    rows = [{"id": i, "input": picture} for i, picture in enumerate(pictures)]
    dataset = ray.data.from_items(rows, override_num_blocks=ROWS // BATCH).map_batches(
        ingot.ray.Predictor,
        fn_constructor_args=[engine],
        batch_size=BATCH,
        num_cpus=1,
        compute=ray.data.ActorPoolStrategy(size=cores),
    )
    start, actual, arrivals = time.perf_counter(), np.zeros_like(expected), []
    for batch in dataset.iter_batches(batch_size=None, prefetch_batches=0):
        actual[batch["id"]] = batch["output"]
        arrivals.append((time.perf_counter() - start, len(batch["id"])))
    # Each worker's first batch marks the end of its start.
    in_ray = sum(count for _, count in arrivals[cores:]) / (arrivals[-1][0] - arrivals[cores - 1][0])

    error = suite.relative_error(actual, expected)
    header = ["Cores", "One process, rows/s", "Ray Data, rows/s", "Speed", "First batch after, s"]
    line = [str(cores), f"{alone:.1f}", f"{in_ray:.1f}", f"{in_ray / alone:.2f}x", f"{arrivals[0][0]:.1f}"]
    suite.print_table(header, [line], left=0)
    suite.print_verdict([], "", [] if error <= 1e-5 else [f"the rows are off by {error:.1e}"])


if __name__ == "__main__":
    main()
