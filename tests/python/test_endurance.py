"""A short form of the scenario `endurance` of bench/scenarios/__main__.py."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networks
import numpy as np

import ingot

FEEDS = [np.ones((rows, 32), np.float32) for rows in (1, 5, 70)]


class HeapInfo(ctypes.Structure):
    _fields_ = [("fields", ctypes.c_size_t * 10)]


def heap_in_use():
    """By glibc's count. Unlike the resident set, it does not drift as threads touch free pages."""
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = HeapInfo
    _, _, _, _, mapped, _, _, allocated, _, _ = mallinfo2().fields
    return mapped + allocated


def holdings(device):
    """The resident set, the heap, and then what must not grow at all."""
    ingot.trim_memory(device)
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    engine_files = Path("/proc/self/maps").read_text().count(".engine")
    return (
        resident,
        heap_in_use(),
        (ingot.memory_usage(device).total, len([*Path("/proc/self/fd").iterdir()]), engine_files),
    )


def assert_flat(device, work):
    """Heaps settle in a few steps, but a leak grows in every round."""
    work()
    rounds = []
    for _ in range(6):
        work()
        rounds.append(holdings(device))
    resident, heap, exact = zip(*rounds, strict=True)
    assert np.median(np.diff(resident)) <= 1 << 20, resident
    assert np.median(np.diff(heap)) <= 16 << 10, heap
    assert np.all(np.diff(exact, axis=0) <= 0), exact


def test_runs_on_eight_threads(device):
    engine = ingot.build(networks.perceptron(32, 4), device=device, effort=0)

    def run_many(thread):
        for run in range(500):
            engine(FEEDS[(thread + run) % len(FEEDS)])

    def run_on_threads():
        # They end with the round, since glibc counts what a living thread has cached as in use.
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(run_many, range(8)))

    assert_flat(device, run_on_threads)


def test_cycles_of_load_and_free(device, tmp_path):
    path = tmp_path / "small.engine"
    ingot.build(networks.perceptron(32, 4), device=device, effort=0).save(path)

    def cycle_many():
        for source in [path, path.read_bytes()] * 100:
            ingot.load(source, device=device)(FEEDS[1])

    assert_flat(device, cycle_many)
