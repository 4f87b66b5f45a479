"""The keyword arguments of `build` and `load`."""

from __future__ import annotations

import logging
import operator
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypedDict, cast

from ingot import expect
from ingot.calibration import feed_source
from ingot.error import Error
from ingot.info import TensorRange

_logger = logging.getLogger("ingot")
_notes_given: set[str] = set()

Shapes = Mapping[str, int | Sequence[int] | Sequence[Sequence[int]]]

# In the metadata of an engine from torch.export: the other names of its state dict, for `refit`.
OTHER_NAMES = "torch.other_names"


class Options(TypedDict, total=False):
    device: str
    """"auto", "cpu" or "cuda[:N]". A build also takes "sm_90", and lists: "sm_75,sm_86,cpu"."""
    memory_limit: int | str | None
    """The most that the engine and its runs may hold on the device: bytes, "512MiB" or "25%"."""
    precision: str | None
    """"fp32", "tf32", "fp16", "bf16", "int8" or "fp8". By default the model keeps its own types."""
    weight_precision: str | None
    """"int4" or "int8" packs the weights of the matrix products, which still compute in `precision`."""
    shapes: Shapes | Sequence[Shapes] | None
    """The sizes to tune for; any others run too. By input, a shape or (min, opt, max) shapes. By dynamic
    dimension, a size or (min, opt, max) sizes. A list gives several profiles."""
    input_formats: Mapping[str, str] | str | None
    """By name: a type, a layout or both, as in "fp16:nhwc". Text alone applies to all that hold floats."""
    output_formats: Mapping[str, str] | str | None
    weights: str | os.PathLike[str] | None
    """The .caffemodel, for a model that is the path of a Caffe prototxt."""
    keep_fp32: Sequence[str]
    """The model's nodes that stay in FP32 whatever the precision."""
    effort: int
    """0 times no kernel, and 3 tries every candidate. By default 1."""
    scratch_limit: int
    """Bytes. A kernel that needs more working space gives way to another, where there is one."""
    metadata: Mapping[str, str] | None
    """Stored in the engine, beside the model's own."""
    calibration: Iterable[Any] | None
    """Typical feeds, for quantisation: dicts by name, or arrays for a model of one input. Each is read
    once, and may hold any number of rows."""
    calibration_method: str
    """"histogram", the default, or "minmax"."""
    max_error: float | None
    """Leaves the most sensitive layers in float until each output is within this of FP32's (relative L2), on
    feeds that are kept out of calibration. It replaces the default bound."""
    ranges: Mapping[str, Sequence[Any]] | None
    """In place of calibration: (low, high) by the name of the model's tensor, as `EngineInfo.ranges` has."""
    float_layers: Sequence[str]
    """The model's nodes that are not quantised."""
    progress: Callable[[str, int, int], None] | None
    """Called with the phase, the work done and the work in all. It may raise, to cancel."""
    state: Mapping[str, str] | str | None
    """Outputs, each with the input that it comes back as in a context's next run; or "auto", which pairs the
    names that exporters give them."""
    map_files: bool
    """Maps files in place of copying them: a load is faster, and processes share the weights. Nothing may
    write to those files while they are in use."""
    share_weights: bool
    """With `map_files`: the engines that have this option hold equal weights once, and cannot be refitted."""


# What each option may be, and an example.
_TYPES: dict[str, tuple[tuple[Any, ...], str]] = {
    "precision": ((str,), '"fp16"'),
    "weight_precision": ((str,), '"int4"'),
    "shapes": ((Mapping, Sequence), '{"input": (1, 3, 224, 224)}'),
    "input_formats": ((str, Mapping), '{"input": "fp16"}'),
    "output_formats": ((str, Mapping), '{"output": "fp16"}'),
    "weights": ((str, os.PathLike), '"net.caffemodel"'),
    "keep_fp32": ((Collection,), '["node"]'),
    "effort": ((Integral,), "1"),
    "scratch_limit": ((Integral,), "1 << 20"),
    "metadata": ((Mapping,), '{"key": "value"}'),
    "calibration_method": ((str,), '"minmax"'),
    "max_error": ((Real,), "0.01"),
    "ranges": ((Mapping,), '{"tensor": (-1, 1)}'),
    "float_layers": ((Collection,), '["node"]'),
    "progress": ((Callable,), "print"),
    "state": ((str, Mapping), '{"output": "input"}'),
    "map_files": ((bool,), "True"),
    "share_weights": ((bool,), "True"),
}


def _shape_range(name: str, given: Any) -> list[list[int]]:
    shapes = given if isinstance(given, Iterable) else [given]
    if not any(isinstance(part, Iterable) for part in shapes):
        shapes = [shapes] * 3
    try:
        low, typical, high = ([operator.index(size) for size in shape] for shape in shapes)
    except (TypeError, ValueError):
        raise Error(f"shapes['{name}'] is {given!r}; give a shape, or (min, opt, max) shapes") from None
    return [expect.sizes(f"shapes['{name}']", shape) for shape in (low, typical, high)]


def _tensor_range(name: str, given: Any) -> tuple[Any, ...]:
    try:
        return (*TensorRange(*given), given.covariance if isinstance(given, TensorRange) else b"")
    except TypeError:
        raise Error(f"ranges['{name}'] is {given!r}; give (low, high)") from None


def _texts_by_name(what: str, given: Mapping[str, str] | str | None) -> dict[str, str]:
    if isinstance(given, str):
        return {"": given}
    return {name: expect.text(f"the {what} of '{name}'", text) for name, text in (given or {}).items()}


def _log(is_note: bool, message: str) -> None:
    is_news = is_note and message not in _notes_given
    if is_news:
        _notes_given.add(message)
    _logger.log(logging.WARNING if is_news else logging.DEBUG, "%s", message)


def _is_one_of(value: object, kinds: tuple[type, ...]) -> bool:
    if isinstance(value, str):
        return str in kinds
    if Collection in kinds:  # Of names.
        return isinstance(value, Collection) and all(isinstance(name, str) for name in value)
    return isinstance(value, kinds) and not (isinstance(value, Integral) and int(value) < 0)


def _check_types(options: Options) -> None:
    for name, (kinds, example) in _TYPES.items():
        value = options.get(name)
        if name in options and not _is_one_of(value, kinds):
            raise Error(f"{name} is {value!r}; give it as in {name}={example}")
        if isinstance(value, Mapping) and name != "metadata":
            expect.by_name(name, value)


def to_native(options: Options) -> dict[str, Any]:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise Error(f"'{min(unknown)}' is not an option; they are {', '.join(Options.__annotations__)}")
    options = cast(Options, {name: value for name, value in options.items() if value is not None})
    _check_types(options)
    if options.get("max_error") == 0:  # To the library, 0 means the default bound.
        raise Error("the largest error is 0, but must be positive")
    shapes = options.get("shapes") or []
    profiles = [shapes] if isinstance(shapes, Mapping) else shapes
    if not all(isinstance(profile, Mapping) for profile in profiles):
        raise Error(f"shapes is {shapes!r}; give each by name, as in shapes={_TYPES['shapes'][1]}")
    limit = options.get("memory_limit")
    return {
        "device": str(options.get("device", "auto")),
        "memory_limit": "" if limit is None else str(limit),
        "precision": options.get("precision") or "",
        "weight_precision": options.get("weight_precision") or "",
        "calibration": {
            "next": feed_source(options.get("calibration")),
            "method": options.get("calibration_method", "histogram"),
            "max_error": float(options.get("max_error") or 0),
            "ranges": {
                name: _tensor_range(name, given) for name, given in (options.get("ranges") or {}).items()
            },
            "float_layers": list(options.get("float_layers", ())),
        },
        "profiles": [
            {name: _shape_range(name, given) for name, given in expect.by_name("shapes", profile).items()}
            for profile in profiles
        ],
        "input_formats": _texts_by_name("format", options.get("input_formats")),
        "output_formats": _texts_by_name("format", options.get("output_formats")),
        "weights": os.fsdecode(options.get("weights") or ""),
        "keep_fp32": list(options.get("keep_fp32", ())),
        "effort": expect.integer("effort", options.get("effort", 1)),
        "scratch_limit": options.get("scratch_limit", 0),
        "metadata": {str(key): str(value) for key, value in (options.get("metadata") or {}).items()},
        "progress": options.get("progress"),
        "state": _texts_by_name("state", options.get("state")),
        "log": _log,
        "share_weights": options.get("share_weights", False),
        "map_files": options.get("map_files", False),
    }
