"""Keras networks with seeded weights, before and after ingot.tensorflow converts them, on the CPU in FP32."""

from __future__ import annotations

import os
import statistics
import tempfile
from pathlib import Path

os.environ["NO_GCE_CHECK"] = "true"  # TensorFlow then never asks Google's metadata server for credentials.

import keras
import tensorflow as tf

import ingot
from bench.cpu.speed import BURSTS, burst
from bench.models import suite

NETWORKS = {"ResNet50": keras.applications.ResNet50, "MobileNetV2": keras.applications.MobileNetV2}


def measure(name: str, folder: Path) -> tuple[float, float, float]:
    """The two median times in milliseconds, and the distance between the results."""
    keras.utils.set_random_seed(0)
    NETWORKS[name](weights=None, classifier_activation=None).export(str(folder / "model"), verbose=False)
    x = tf.random.normal((1, 224, 224, 3))
    converter = ingot.tensorflow.TrtGraphConverterV2(input_saved_model_dir=folder / "model", device="cpu")
    converter.convert()
    converter.build(lambda: [x])
    converter.summary(detailed=False)
    converter.save(folder / "converted")

    models = tf.saved_model.load(str(folder / "model")), ingot.tensorflow.load(folder / "converted", "cpu")
    runs = [lambda x, m=model: m.signatures["serving_default"](x)["output_0"].numpy() for model in models]
    error, times = suite.relative_error(runs[1](x), runs[0](x)), ([], [])
    for _ in range(BURSTS):
        for run, own in zip(runs, times, strict=True):
            own += burst(run, x, 0.3)
    return 1e3 * statistics.median(times[0]), 1e3 * statistics.median(times[1]), error


def main() -> None:
    lines, ratios, failures = [], [], []
    for name in NETWORKS:
        with tempfile.TemporaryDirectory() as folder:
            before, after, error = measure(name, Path(folder))
        ratios.append(before / after)
        lines.append([name, f"{before:.1f}", f"{after:.1f}", f"{ratios[-1]:.2f}x", f"{error:.0e}"])
        if not error <= 1e-4:
            failures.append(f"{name} is off by {error:.1e}")
    suite.print_table(["Model", "TensorFlow, ms", "Converted, ms", "Speed", "Error"], lines)
    suite.print_verdict(ratios, "TensorFlow", failures)


if __name__ == "__main__":
    main()
