"""TF-TRT's converter. Its names, defaults and errors are kept, so that a script changes only an import."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from ingot.error import Error
from ingot.memory import set_memory_limit
from ingot.options import Options
from ingot.tensorflow import saving
from ingot.tensorflow.pipeline import Pipeline, Segment, Stage
from ingot.tensorflow.segmenting import Piece, Segmenter

InputFunction = Callable[[], Iterable[Any]]

_STRATEGIES = ("range", "optimal", "range+optimal", "implicitbatchmodecompatible")
_WRITES = ("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")


class TrtPrecisionMode:
    FP32 = "FP32"
    FP16 = "FP16"
    INT8 = "INT8"


class TrtConversionParams(NamedTuple):
    max_workspace_size_bytes: int | None = None
    precision_mode: str = TrtPrecisionMode.FP32
    minimum_segment_size: int = 3
    maximum_cached_engines: int = 1
    use_calibration: bool = True
    allow_build_at_runtime: bool = True


DEFAULT_TRT_CONVERSION_PARAMS = TrtConversionParams()


class TrtGraphConverterV2:
    """Replaces the parts of a SavedModel that Ingot can run with engines.

    One engine runs every shape, so `use_dynamic_shape` and `maximum_cached_engines` change nothing.
    `memory_limit` bounds all that Ingot holds on the device in this process, as `ingot.set_memory_limit`.
    """

    def __init__(
        self,
        input_saved_model_dir: str | os.PathLike[str] | None = None,
        input_saved_model_tags: Sequence[str] | None = None,
        input_saved_model_signature_key: str | None = None,
        use_dynamic_shape: bool | None = None,
        dynamic_shape_profile_strategy: str | None = None,
        max_workspace_size_bytes: int | None = None,
        precision_mode: str = TrtPrecisionMode.FP32,
        minimum_segment_size: int = 3,
        maximum_cached_engines: int = 1,
        use_calibration: bool = True,
        allow_build_at_runtime: bool = True,
        conversion_params: TrtConversionParams | None = None,
        *,
        device: str = "auto",
        memory_limit: int | str | None = None,
    ) -> None:
        if input_saved_model_dir is None:
            raise ValueError("input_saved_model_dir is required")
        self._params = conversion_params or TrtConversionParams(
            max_workspace_size_bytes,
            precision_mode,
            minimum_segment_size,
            maximum_cached_engines,
            use_calibration,
            allow_build_at_runtime,
        )
        precision = self._params.precision_mode.lower()
        if precision not in ("fp32", "fp16", "int8"):
            raise ValueError(f"the precision mode '{self._params.precision_mode}' is not FP32, FP16 or INT8")
        strategy = (dynamic_shape_profile_strategy or "Range").lower()
        if strategy not in _STRATEGIES:
            raise ValueError(f"the profile strategy '{strategy}' is not Range, Optimal or Range+Optimal")

        self._folder = os.fspath(input_saved_model_dir)
        self._tags = input_saved_model_tags
        self._key = input_saved_model_signature_key or tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY
        self._calibrates = precision == "int8" and self._params.use_calibration
        self._as_range = "optimal" not in strategy
        # Without calibration, only what the model itself quantises is in 8 bits.
        self._options: Options = {
            "precision": "fp16" if precision == "int8" and not self._calibrates else precision
        }
        if self._params.max_workspace_size_bytes:
            self._options["scratch_limit"] = self._params.max_workspace_size_bytes
        self._device = device
        self._pipeline: Pipeline | None = None
        self._is_built = False
        self._segment_operations: list[Counter[str]] = []
        self._kept: Counter[tuple[str, str]] = Counter()
        if memory_limit is not None:
            set_memory_limit(memory_limit, device)

    def convert(self, calibration_input_fn: InputFunction | None = None) -> Any:
        """Returns a function that takes and gives what the signature does."""
        if self._pipeline is not None:
            raise RuntimeError("convert() may be called only once")
        if (calibration_input_fn is not None) != self._calibrates:
            raise ValueError("calibration_input_fn is needed for INT8 with use_calibration, and only then")
        self._pipeline = self._cut()
        if calibration_input_fn is not None:
            self._pipeline.build(self._samples(calibration_input_fn), calibrates=True, as_range=True)
        return self._pipeline.function()

    def build(self, input_fn: InputFunction) -> None:
        """Builds the engines now, tuned for the shapes that `input_fn` yields. Other shapes run too."""
        pipeline = self._converted("build")
        if self._is_built:
            raise RuntimeError("build() may be called only once")
        pipeline.build(self._samples(input_fn), as_range=self._as_range)
        self._is_built = True

    def save(
        self,
        output_saved_model_dir: str | os.PathLike[str],
        save_gpu_specific_engines: bool = True,
        options: Any = None,
    ) -> None:
        """For `ingot.tensorflow.load`. An engine opens on any device, so those that are built are saved."""
        pipeline = self._converted("save")
        if not self._params.allow_build_at_runtime:
            for _, segment in self._segments():
                segment.build([])
        saving.save(pipeline, self._key, self._options, os.fspath(output_saved_model_dir), options)

    def summary(
        self, line_length: int = 160, detailed: bool = True, print_fn: Callable[[str], None] | None = None
    ) -> None:
        specs = self._converted("summary").specs

        def tensors(names: list[str]) -> str:
            return ", ".join(f"{specs[name].dtype.name}{specs[name].shape}" for name in names)

        lines = []
        for number, (stage, segment) in enumerate(self._segments()):
            counts, place = self._segment_operations[number], segment.engine and segment.engine.device
            lines.append(
                f"IngotEngine_{number:03}  {place or 'not built'}  {counts.total()} operations  "
                f"({tensors(stage.inputs)}) -> ({tensors(stage.outputs)})"
            )
            lines += [f"    - {name}: {count}x" for name, count in sorted(counts.items()) if detailed]
        if detailed and self._kept:
            lines.append("Left to TensorFlow")
            lines += [
                f"    - {name}: {count}x, since {why}" for (name, why), count in sorted(self._kept.items())
            ]
        taken = sum(counts.total() for counts in self._segment_operations)
        total = taken + self._kept.total()
        lines.append(f"[*] Total number of engines: {len(self._segment_operations)}")
        lines.append(f"[*] % of OPs Converted: {100 * taken / max(total, 1):.2f}% [{taken}/{total}]")
        for line in lines:
            (print_fn or print)(line[:line_length])

    def _converted(self, method: str) -> Pipeline:
        if self._pipeline is None:
            raise RuntimeError(f"call convert() before {method}()")
        return self._pipeline

    def _segments(self) -> list[tuple[Stage, Segment]]:
        return [(s, s.run) for s in self._converted("this").stages if isinstance(s.run, Segment)]

    def _samples(self, input_fn: InputFunction) -> list[list[tf.Tensor]]:
        pipeline = self._converted("build")
        samples = []
        for given in input_fn():
            if isinstance(given, Mapping):
                values = [given[key] for key in pipeline.inputs if key in given]
            else:
                values = list(given) if isinstance(given, list | tuple) else [given]
            if len(values) != len(pipeline.inputs):
                raise ValueError(f"the input function must yield {list(pipeline.inputs)}")
            dtypes = (pipeline.specs[name].dtype for name in pipeline.inputs.values())
            samples.append([tf.convert_to_tensor(*pair) for pair in zip(values, dtypes, strict=True)])
        if not samples:
            raise ValueError("the input function yields nothing")
        return samples

    def _cut(self) -> Pipeline:
        """Nothing that it returns refers to the loaded model, so the variables are freed."""
        model = tf.saved_model.load(self._folder, self._tags)
        if self._key not in model.signatures:
            raise ValueError(f"the model has no signature '{self._key}'; it has {list(model.signatures)}")
        signature = model.signatures[self._key]
        _refuse_writes(signature.graph.as_graph_def())
        frozen = convert_variables_to_constants_v2(
            signature, lower_control_flow=False, aggressive_inlining=True
        )

        arguments = sorted(signature.structured_input_signature[1])
        inputs = dict(zip(arguments, frozen.inputs, strict=False))
        outputs = dict(zip(sorted(signature.structured_outputs), frozen.outputs, strict=True))
        # Freezing leaves the captures that are not variables as further inputs.
        variables = {id(variable.handle) for variable in signature.variables}
        handles = [h for h in signature.captured_inputs if h.dtype == tf.resource and id(h) not in variables]
        tables = {t.name: h for t, h in zip(frozen.inputs[len(inputs) :], handles, strict=True)}

        segmenter = Segmenter(frozen.graph, frozen.inputs, frozen.outputs)
        pieces = segmenter.cut(max(self._params.minimum_segment_size, 1))
        self._kept.update((op.type, why) for op, why in segmenter.refusals.items() if op.type != "Identity")
        tensors = [*inputs.values(), *(tensor for piece in pieces for tensor in piece.outputs)]
        return Pipeline(
            {key: tensor.name for key, tensor in inputs.items()},
            {key: tensor.name for key, tensor in outputs.items()},
            {tensor.name: tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in tensors},
            [self._stage(piece, tables) for piece in pieces],
            [
                resource
                for resource in tf.train.TrackableView(model).descendants()
                if isinstance(resource, tf.saved_model.experimental.TrackableResource)
                and any(resource.resource_handle is handle for handle in handles)
            ],
        )

    def _stage(self, piece: Piece, tables: Mapping[str, tf.Tensor]) -> Stage:
        fed = {n: t for n, t in zip(piece.input_names, piece.inputs, strict=True) if t.name not in tables}
        inputs, outputs = ([tensor.name for tensor in tensors] for tensors in (fed.values(), piece.outputs))
        if piece.onnx is not None:
            self._segment_operations.append(
                Counter(op.type for op in piece.operations if op.type != "Identity")
            )
            return Stage(
                inputs, outputs, Segment(piece.onnx, list(fed), self._options | {"device": self._device})
            )

        graph, names, results = piece.graph, list(fed), piece.output_names
        captured = {
            n: tables[t.name] for n, t in zip(piece.input_names, piece.inputs, strict=True) if n not in fed
        }

        def run(*arguments: tf.Tensor) -> Any:
            values = {name: tf.identity(handle) for name, handle in captured.items()}
            values |= zip(names, arguments, strict=True)
            return tf.graph_util.import_graph_def(graph, values, results) or []

        specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in fed.values()]
        return Stage(inputs, outputs, tf.function(run, input_signature=specs, autograph=False))


def _refuse_writes(graph: tf.compat.v1.GraphDef) -> None:
    for node in (*graph.node, *(node for function in graph.library.function for node in function.node_def)):
        if node.op in _WRITES or node.op.startswith("ResourceScatter"):
            raise Error(f"'{node.name}' writes to a variable, so the model cannot be frozen", "unsupported")
