"""MobileNetV2 cut into one engine for each operator"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import onnx

import ingot
from bench.models import suite
from bench.scenarios.setting import Meter, Setting, first_row, mib, resident

MORE_CONTEXTS = 10  # For each engine, so that their cost shows above the noise.


def cut(setting: Setting) -> list[Path]:
    model = onnx.shape_inference.infer_shapes(onnx.load(setting.model("mobilenet_v2")))
    extractor = onnx.utils.Extractor(model)
    varying, parts = {"input"}, []
    for node in model.graph.node:
        if inputs := [name for name in node.input if name in varying]:
            varying.update(node.output)
            parts.append(extractor.extract_model(inputs, list(node.output)))
    paths = [setting.scratch / f"part{i}.engine" for i in range(len(parts))]
    with ThreadPoolExecutor(8) as pool:
        for engine, path in zip(
            pool.map(lambda part: ingot.build(part, **setting.options, effort=0), parts), paths, strict=True
        ):
            engine.save(path)
    return paths


def run_chain(engines: list[ingot.Engine], contexts: list[ingot.Context], image: Any) -> Any:
    last_reader = {tensor.name: i for i, engine in enumerate(engines) for tensor in engine.inputs}
    tensors = {"input": image}
    for i, (engine, context) in enumerate(zip(engines, contexts, strict=True)):
        tensors |= context.run({tensor.name: tensors[tensor.name] for tensor in engine.inputs})
        tensors = {name: value for name, value in tensors.items() if last_reader.get(name) != i}
    return tensors["output"]


def measure(device: str, paths: list[Path]) -> tuple[Any, int, float, float]:
    image = first_row("mobilenet_v2").sample()
    meter = Meter(device)
    engines = [ingot.load(path, device=device) for path in paths]
    kept = [[engine.create_context() for engine in engines]]
    for _ in range(3):
        output = run_chain(engines, kept[0], image)

    host, whole = resident(), meter.used()
    for _ in range(MORE_CONTEXTS):
        kept.append([engine.create_context() for engine in engines])
        run_chain(engines, kept[-1], image)
    count = MORE_CONTEXTS * len(engines)
    return output, whole, (resident() - host) / count, (meter.used() - whole) / count


def report(setting: Setting) -> None:
    parts = suite.isolated(cut, setting)
    expected, uncut, _, _ = suite.isolated(measure, setting.device, [setting.engine("mobilenet_v2")])
    actual, whole, host, device = suite.isolated(measure, setting.device, parts)
    rows = [
        ["Memory of the uncut engine", mib(uncut)],
        [f"Memory of the {len(parts)} engines", mib(whole)],
        ["Resident set, for each context that has run", f"{host / 1024:.1f} KiB"],
        ["Distance from the uncut engine's result", f"{suite.relative_error(actual, expected):.1e}"],
    ]
    if setting.device == "cuda":
        rows.insert(3, ["Device memory, for each", f"{device / 1024:.1f} KiB"])
    suite.print_table(["", setting.device], rows)
