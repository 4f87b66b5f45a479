"""A converted model: TensorFlow's functions and Ingot's engines, in turn."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from ingot.engine import Engine, Source, load
from ingot.options import Options

Arrays = Sequence[NDArray[Any]]


class Segment:
    """An engine that is built when it is first needed, for the shapes that it then sees."""

    def __init__(self, source: Source, input_names: Sequence[str], options: Options) -> None:
        self.source: Source | None = source  # Until there is an engine, which holds the weights.
        self.engine: Engine | None = None
        self.input_names = input_names
        self._options = options
        self._building = threading.Lock()

    def build(self, samples: Sequence[Arrays], calibrates: bool = False, as_range: bool = True) -> Engine:
        """Does nothing if it is built."""
        with self._building:
            if self.engine is None:
                assert self.source is not None
                feeds = [dict(zip(self.input_names, sample, strict=True)) for sample in samples]
                options = self._options.copy()
                options["shapes"] = _profiles(feeds, as_range)
                if calibrates:
                    options["calibration"] = feeds
                self.engine, self.source = load(self.source, **options), None
            return self.engine

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        arrays = [np.asarray(array) for array in inputs]
        engine = self.engine or self.build([arrays])
        return list(engine(dict(zip(self.input_names, arrays, strict=True))).values())


def _profiles(feeds: Sequence[dict[str, NDArray[Any]]], as_range: bool) -> list[dict[str, Any]]:
    shapes = [{name: array.shape for name, array in feed.items()} for feed in feeds]
    distinct: list[dict[str, Any]] = [shape for i, shape in enumerate(shapes) if shape not in shapes[:i]]
    if not as_range or len(distinct) <= 1:
        return distinct
    ranges = {}
    for name in distinct[0]:
        axes = list(zip(*(shape[name] for shape in distinct), strict=True))
        ranges[name] = [min(sizes) for sizes in axes], [max(s) for s in axes], [max(s) for s in axes]
    return [ranges]


@dataclass
class Stage:
    inputs: list[str]
    outputs: list[str]
    run: Segment | Callable[..., Any]


@dataclass
class Pipeline:
    """Tensors go by their names in the frozen graph."""

    inputs: dict[str, str]  # By their keys in the signature.
    outputs: dict[str, str]
    specs: dict[str, tf.TensorSpec]
    stages: list[Stage]
    resources: list[Any]  # The tables that TensorFlow's stages read.

    def function(self) -> Any:
        """A concrete function, with the arguments and results of the signature."""

        def run(*arguments: tf.Tensor) -> dict[str, tf.Tensor]:
            values = dict(zip(self.inputs.values(), arguments, strict=True))
            for stage in self.stages:
                results = self._call(stage, [values[name] for name in stage.inputs])
                values |= zip(stage.outputs, results, strict=True)
            return {key: values[name] for key, name in self.outputs.items()}

        signature = [tf.TensorSpec.from_spec(self.specs[name], key) for key, name in self.inputs.items()]
        return tf.function(run, input_signature=signature, autograph=False).get_concrete_function()

    def build(self, samples: Sequence[Sequence[tf.Tensor]], **how: bool) -> None:
        """Builds each engine for what the stages before it make of the samples."""
        runs = [dict(zip(self.inputs.values(), sample, strict=True)) for sample in samples]
        for stage in self.stages:
            if isinstance(stage.run, Segment):
                stage.run.build(
                    [[np.asarray(values[name]) for name in stage.inputs] for values in runs], **how
                )
            for values in runs:
                values |= zip(stage.outputs, stage.run(*(values[name] for name in stage.inputs)), strict=True)

    def _call(self, stage: Stage, inputs: list[tf.Tensor]) -> list[tf.Tensor]:
        specs = [self.specs[name] for name in stage.outputs]
        if isinstance(segment := stage.run, Segment):
            results = tf.numpy_function(segment, inputs, [spec.dtype for spec in specs], name="IngotEngine")
        else:
            results = stage.run(*inputs)
        for result, spec in zip(results, specs, strict=True):
            result.set_shape(spec.shape)
        return list(results)
