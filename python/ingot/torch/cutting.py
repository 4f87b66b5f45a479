"""Chooses the nodes that Ingot takes, and puts a call of an engine in the place of each group of them."""

from __future__ import annotations

import logging
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from ingot.options import Options
from ingot.partitioning import group_nodes, partition
from ingot.torch.operators import translate
from ingot.torch.part import EnginePart
from ingot.torch.translation import Translation, Unsupported, is_tensor, symbols_of, tensors_in

_logger = logging.getLogger("ingot")
aten = torch.ops.aten


def with_engines(module: GraphModule, constants: set[Node], options: Options) -> GraphModule:
    """`constants` are the graph's arguments that never change."""
    devices = {tensor.device for node in _calls_in(module.graph) for tensor in tensors_in(node)}
    device = min((d for d in devices if d.type == "cuda"), key=str, default=torch.device("cpu"))
    _read_literals_in_place(module.graph, device)
    calls, symbols = _calls_in(module.graph), _size_inputs(module.graph)
    taken = _without_visible_views(calls, _supported(calls, device, set(symbols)))

    def reads(node: Node) -> list[Node]:
        """An engine works out sizes for itself."""
        return [read for read in node.all_input_nodes if node not in taken or tensors_in(read)]

    needed = {module.graph.output_node()}
    for node in reversed(module.graph.nodes):
        if node in needed or node.is_impure():
            needed.update([node, *reads(node)])
    calls = [node for node in calls if node in needed]
    position = {node: i for i, node in enumerate(calls)}
    groups = group_nodes(
        [node in taken for node in calls],
        [[position[read] for read in reads(node) if read in position] for node in calls],
    )

    graph = Graph()
    sources = (node for node in module.graph.nodes if node.op in ("placeholder", "get_attr"))
    copies = {node: graph.node_copy(node) for node in sources}
    constants = constants | {node for node in copies if node.op == "get_attr"}
    for number, group in enumerate(groups):
        nodes = [calls[i] for i in group]
        if nodes[0] not in taken:
            for node in nodes:
                copies[node] = graph.node_copy(node, copies.__getitem__)
            continue
        members = set(nodes)
        inputs = [read for read in dict.fromkeys(r for n in nodes for r in reads(n)) if read not in members]
        outputs = [node for node in nodes if (node.users.keys() & needed) - members]
        part = EnginePart(nodes, inputs, outputs, constants, device, options)
        module.register_module(f"engine_{number}", part)
        arguments = [symbols[symbol] for symbol in part.symbols], part.inputs, part.constants
        call = graph.call_method(
            "run", (graph.get_attr(f"engine_{number}"), *(tuple(copies[n] for n in a) for a in arguments))
        )
        for i, node in enumerate(outputs):
            copies[node] = graph.call_function(operator.getitem, (call, i))
    graph.node_copy(module.graph.output_node(), copies.__getitem__)
    return GraphModule(module, graph)


def _calls_in(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if node.op == "call_function"]


def _read_literals_in_place(graph: Graph, device: torch.device) -> None:
    """`y[i] = 5.0` copies a constant on the CPU, wherever `y` is. An engine takes that as a weight."""

    def is_on_device(node: Node) -> bool:
        return {tensor.device for tensor in tensors_in(node)} == {device}

    for copy in graph.find_nodes(op="call_function", target=aten.lift_fresh_copy.default):
        (literal,) = copy.all_input_nodes
        if is_tensor(literal) and not is_on_device(copy):
            copy.replace_all_uses_with(literal, is_on_device)
            if not copy.users:
                graph.erase_node(copy)


def _size_inputs(graph: Graph) -> dict[Any, Node]:
    """The inputs that hold the dynamic sizes, by their symbols."""
    found = {}
    for node in graph.find_nodes(op="placeholder"):
        value = node.meta.get("val")
        is_symbol = isinstance(value, torch.SymInt) and value.node.expr.is_Symbol
        if is_symbol and value.node.shape_env.bound_sympy(value.node.expr).lower >= 0:
            found[value.node.expr] = node
    return found


def _supported(calls: Sequence[Node], device: torch.device, symbols: set[Any]) -> set[Node]:
    """Translates every node on its own inputs, and asks Ingot which of the results it takes."""
    trial = Translation(device)
    candidates, refusals = [], {}
    for node in calls:
        if not tensors_in(node) or node.target is operator.getitem:
            continue
        try:
            if not symbols_of([node, *node.all_input_nodes]) <= symbols:
                raise Unsupported("a size depends on the data")
            for read in filter(is_tensor, node.all_input_nodes):
                if read not in trial.inputs:
                    trial.add_input(read)
            results = translate(trial, node)
            trial.keep(node, [results] if isinstance(results, str) else results)
            candidates.append(node)
        except Unsupported as reason:
            refusals[node.name] = str(reason)
    for result in partition(trial.model()).nodes:
        if result.refusal:
            refusals[Translation.source_of(result.name)] = result.refusal
    for node in calls:
        if node.name in refusals:
            _logger.info("PyTorch keeps %s (%s): %s", node.name, node.target, refusals[node.name])
    taken = {node for node in candidates if node.name not in refusals}
    return taken | {node for node in calls if node.target is operator.getitem and node.args[0] in taken}


def _without_visible_views(calls: Sequence[Node], taken: set[Node]) -> set[Node]:
    """A view that PyTorch sees must share its memory, so PyTorch makes it."""
    taken = set(taken)
    for node in reversed(calls):
        if node not in taken or not getattr(node.target, "is_view", False):
            continue
        results = [node] if is_tensor(node) else list(node.users)
        readers = [user for result in results for user in result.users]
        if any(user not in taken and user.target is not aten.sym_size.int for user in readers):
            taken -= {node, *results}
    return taken
