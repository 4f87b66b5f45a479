"""A program of torch.export as a model, without PyTorch's ONNX exporter."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from ingot.error import Error
from ingot.options import OTHER_NAMES, Options
from ingot.torch.operators import decompositions, translate
from ingot.torch.translation import Translation, Unsupported, is_tensor, parts_axis, tensors_in


@contextmanager
def as_model(program: ExportedProgram, options: Options) -> Iterator[tuple[Path, Options]]:
    """Gives a temporary model, and the options to build it with.

    Inputs have the names of the module's arguments, and weights those of its state dict.
    """
    program = program.run_decompositions(decompositions())
    results, written = _results_of(program)
    needed = _needed_for(program, [*results.values(), *written.values()])
    devices = {tensor.device for node in needed for tensor in tensors_in(node)}
    with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
        device = min(devices, key=lambda each: each.type == "cpu")
        translation = Translation(device, Path(folder), is_standalone=True)
        try:
            other_names = _add_arguments(translation, program, needed, written)
            _add_nodes(translation, [node for node in program.graph.nodes if node in needed])
            for name, node in results.items():
                translation.add_output(node, name)
            state = _add_states(translation, program, written)
        except Unsupported as reason:
            raise Error(f"Ingot cannot take this program: {reason}", "unsupported") from None

        chosen = translation.own_precision() if options.get("precision") is None else Options()
        chosen["shapes"] = {node.name: _example_shape(node) for node in translation.inputs}
        chosen.update(options)
        if state:
            given = options.get("state") or {}
            chosen["state"] = state | ({"": given} if isinstance(given, str) else dict(given))
        chosen["metadata"] = {**(options.get("metadata") or {}), OTHER_NAMES: json.dumps(other_names)}
        chosen["map_files"] = True  # Nothing else knows of these files.
        yield translation.save(), chosen


def _example_shape(node: Node) -> list[int]:
    tensor = node.meta["val"]
    return [size if isinstance(size, int) else size.node.hint for size in tensor.shape] + parts_axis(tensor)


def _results_of(program: ExportedProgram) -> tuple[dict[str, Node], dict[str, Node]]:
    """The engine's outputs by name, and the new values of the module's own tensors."""
    pairs = list(zip(program.graph_signature.output_specs, program.graph.output_node().args[0], strict=True))
    returned = [node for spec, node in pairs if spec.kind == OutputKind.USER_OUTPUT and is_tensor(node)]
    results = {"output" if len(returned) == 1 else f"output_{i}": node for i, node in enumerate(returned)}
    results |= {
        f"{spec.target}_out": node for spec, node in pairs if spec.kind == OutputKind.USER_INPUT_MUTATION
    }
    if not results:
        raise Error("the program returns no tensor", "bad_model")
    own = OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION
    return results, {spec.target: node for spec, node in pairs if spec.kind in own}


def _needed_for(program: ExportedProgram, results: list[Node]) -> set[Node]:
    """An engine works out sizes for itself."""
    needed = set(results)
    for node in reversed(program.graph.nodes):
        # A size that depends on the data is read from the node that makes it.
        if node in needed or (node.meta.get("unbacked_bindings") and node.users):
            needed.add(node)
            needed.update(filter(tensors_in, node.all_input_nodes))
    return needed


def _add_arguments(
    t: Translation, program: ExportedProgram, needed: set[Node], written: dict[str, Node]
) -> dict[str, str | None]:
    """Gives the other names of the state dict: a tied weight's twin, or None for one that nothing reads."""
    tensors = {**program.state_dict, **program.constants}
    names: dict[str, str | None] = dict.fromkeys(program.state_dict)
    firsts: dict[object, tuple[Node, str]] = {}

    def memory_of(tensor: torch.Tensor) -> object:
        return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()

    for spec, node in zip(
        program.graph_signature.input_specs, program.graph.find_nodes(op="placeholder"), strict=True
    ):
        if spec.kind == InputKind.USER_INPUT and is_tensor(node):
            t.add_input(node)
        elif spec.target in written:
            t.add_state(node, tensors[spec.target])
        elif node in needed:
            first, _ = firsts.setdefault(memory_of(tensors[spec.target]), (node, spec.target))
            if first is node:
                t.add_weight(node, tensors[spec.target], spec.target)
            t.values[node] = t.values[first]
    for name, tensor in program.state_dict.items():
        if memory_of(tensor) in firsts:
            names[name] = firsts[memory_of(tensor)][1]
    return {name: other for name, other in names.items() if other != name}


def _add_states(t: Translation, program: ExportedProgram, written: dict[str, Node]) -> dict[str, str]:
    """Gives the pairs of outputs and inputs."""
    state = {}
    for spec in program.graph_signature.input_specs:
        if spec.target in written:
            t.add_output(written[spec.target], f"{spec.arg.name}_next")
            state[f"{spec.arg.name}_next"] = spec.arg.name
    return state | t.own_state


def _add_nodes(t: Translation, nodes: list[Node]) -> None:
    refused = set()
    for node in nodes:
        if node.op != "call_function":
            continue
        try:
            t.values[node] = translate(t, node)
        except Unsupported as reason:
            refused.add(f"{node.target} ({reason})")
            t.values[node] = "" if is_tensor(node) else [""] * len(tensors_in(node))
    if refused:
        raise Unsupported(f"{', '.join(sorted(refused))}; torch.compile leaves such operators to PyTorch")
    if t.carried:
        raise Unsupported(f"no input's shape gives the size {min(map(str, t.carried))}")
