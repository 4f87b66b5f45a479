"""A converted model as a SavedModel: TensorFlow's stages are its functions, and the engines its assets."""

from __future__ import annotations

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf

from ingot.error import Error
from ingot.memory import set_memory_limit
from ingot.options import Options
from ingot.tensorflow.pipeline import Pipeline, Segment, Stage

_PLAN = "ingot.json"
_PLAN_VERSION = 1


@dataclass
class ConvertedModel:
    signatures: dict[str, Any]

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        (function,) = self.signatures.values()
        return function(*inputs, **named)


def save(pipeline: Pipeline, key: str, options: Options, folder: str, save_options: Any) -> None:
    module = tf.Module()
    module.resources = pipeline.resources
    module.functions = [stage.run for stage in pipeline.stages if not isinstance(stage.run, Segment)]
    with tempfile.TemporaryDirectory(prefix="ingot-") as assets:
        stages: list[dict[str, Any]] = []
        for number, stage in enumerate(pipeline.stages):
            stages.append({"inputs": stage.inputs, "outputs": stage.outputs})
            if isinstance(segment := stage.run, Segment):
                name = _write(segment, Path(assets, f"segment_{number}"))
                stages[-1] |= {"file": name, "input_names": segment.input_names}
        specs = {
            name: (spec.shape.as_list() if spec.shape else None, spec.dtype.name)
            for name, spec in pipeline.specs.items()
        }
        plan = {
            "version": _PLAN_VERSION,
            "signature": key,
            "options": options,
            "specs": specs,
            "stages": stages,
        }
        Path(assets, _PLAN).write_text(
            json.dumps(plan | {"inputs": pipeline.inputs, "outputs": pipeline.outputs})
        )
        module.assets = [tf.saved_model.Asset(str(path)) for path in sorted(Path(assets).iterdir())]
        tf.saved_model.save(module, folder, signatures={}, options=save_options)


def _write(segment: Segment, stem: Path) -> str:
    if segment.engine is not None:
        segment.engine.save(path := stem.with_suffix(".engine"))
    else:
        assert isinstance(segment.source, bytes)
        (path := stem.with_suffix(".onnx")).write_bytes(segment.source)
    return path.name


def load(
    folder: str | os.PathLike[str], device: str = "auto", memory_limit: int | str | None = None
) -> ConvertedModel:
    """Loads what `TrtGraphConverterV2.save` wrote. `memory_limit` is as for the converter."""
    assets = Path(folder, "assets")
    if not (assets / _PLAN).is_file():
        raise Error(f"'{folder}' holds no model that ingot.tensorflow.TrtGraphConverterV2 saved", "io")
    plan = json.loads((assets / _PLAN).read_text())
    if plan.get("version") != _PLAN_VERSION:
        raise Error(
            f"'{folder}' was saved in format {plan.get('version')}, and this release of Ingot reads format "
            f"{_PLAN_VERSION}; upgrade Ingot, or convert the model again",
            "unsupported",
        )
    if memory_limit is not None:
        set_memory_limit(memory_limit, device)
    module = tf.saved_model.load(os.fspath(folder))
    functions = iter(module.functions)

    def runner(stage: dict[str, Any]) -> Any:
        if "file" not in stage:
            return next(functions)
        segment = Segment(assets / stage["file"], stage["input_names"], plan["options"] | {"device": device})
        if stage["file"].endswith(".engine"):
            segment.build([])
        return segment

    stages = [Stage(stage["inputs"], stage["outputs"], runner(stage)) for stage in plan["stages"]]
    specs = {name: tf.TensorSpec(*spec) for name, spec in plan["specs"].items()}
    function = Pipeline(plan["inputs"], plan["outputs"], specs, stages, []).function()
    function.ingot_owner = module  # A function does not keep its tables alive.
    return ConvertedModel({plan["signature"]: function})
