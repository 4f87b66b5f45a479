"""Cuts a frozen TensorFlow graph into the segments that Ingot takes, and the rest."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf
import tf2onnx.convert
from tf2onnx.constants import ONNX_DOMAIN
from tf2onnx.handler import tf_op

from ingot.partitioning import group_nodes, partition

OPSET = 18
_OPAQUE_TYPES = (tf.string, tf.resource, tf.variant, tf.complex64, tf.complex128)

Operations = Sequence[tf.Operation]


@dataclass
class Piece:
    """Operations that run in one go, with copies of the constants that they read."""

    operations: list[tf.Operation]  # Without those constants.
    inputs: list[tf.Tensor]
    outputs: list[tf.Tensor]
    graph: tf.compat.v1.GraphDef
    onnx: bytes | None = None  # If it is Ingot's.

    @property
    def input_names(self) -> list[str]:
        return [f"ingot_input_{i}:0" for i in range(len(self.inputs))]

    @property
    def output_names(self) -> list[str]:
        return [f"ingot_output_{i}:0" for i in range(len(self.outputs))]

    @property
    def size(self) -> int:
        return sum(operation.type != "Identity" for operation in self.operations)


def _has_effects(operation: tf.Operation) -> bool:
    return bool(operation.op_def.is_stateful)


class Segmenter:
    def __init__(self, graph: tf.Graph, inputs: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]) -> None:
        self._definition = graph.as_graph_def()
        self._nodes = {node.name: node for node in self._definition.node}
        self._outputs = {tensor.name for tensor in outputs}
        sources, sinks = {tensor.op for tensor in inputs}, {tensor.op for tensor in outputs}
        self._live = sinks | set(filter(_has_effects, graph.get_operations()))
        for operation in reversed(graph.get_operations()):
            if operation in self._live:
                self._live.update(tensor.op for tensor in operation.inputs)
        self._constants: set[tf.Operation] = set()
        self._operations: list[tf.Operation] = []
        for operation in graph.get_operations():
            if operation not in self._live or operation in sources:
                continue
            reads_constants = all(tensor.op in self._constants for tensor in operation.inputs)
            if reads_constants and self._objection(operation) is None and operation not in sinks:
                self._constants.add(operation)
            else:
                self._operations.append(operation)
        self.refusals = {op: reason for op in self._operations if (reason := self._objection(op))}

    def cut(self, minimum_size: int) -> list[Piece]:
        models: dict[tuple[tf.Operation, ...], bytes] = {}
        while True:
            refused = len(self.refusals)
            pieces = [self._piece(group) for group in self._groups()]
            for piece in pieces:
                key = tuple(piece.operations)
                if key[0] in self.refusals:
                    continue
                if piece.size < minimum_size:
                    self.refusals |= dict.fromkeys(
                        key, f"its segment has fewer than {minimum_size} operations"
                    )
                elif model := models.get(key) or self._translate_or_refuse(piece):
                    piece.onnx = models[key] = model
            if len(self.refusals) == refused:
                return pieces

    @staticmethod
    def _objection(operation: tf.Operation) -> str | None:
        if any(tensor.dtype in _OPAQUE_TYPES for tensor in (*operation.inputs, *operation.outputs)):
            return "it has a tensor that does not hold real numbers"
        if _has_effects(operation):
            return "it has a state"
        if any(tensor.shape.rank is None for tensor in operation.inputs):
            return "the rank of an input is not known"
        if any(attribute.type in ("func", "list(func)") for attribute in operation.op_def.attr):
            return "it is a branch, a loop or a call"
        if not any(operation.type in handlers for handlers in tf_op.get_opsets()[ONNX_DOMAIN][: OPSET + 1]):
            return "it has no translation to ONNX"
        return None

    def _groups(self) -> list[list[tf.Operation]]:
        position = {operation: i for i, operation in enumerate(self._operations)}
        reads: list[list[int]] = []
        last_effect: list[int] = []
        for operation in self._operations:
            reads.append([position[tensor.op] for tensor in operation.inputs if tensor.op in position])
            # This order stands for the graph's control edges.
            if _has_effects(operation):
                reads[-1] += last_effect
                last_effect = [position[operation]]
        groups = group_nodes([operation not in self.refusals for operation in self._operations], reads)
        return [[self._operations[i] for i in group] for group in groups]

    def _piece(self, operations: Operations) -> Piece:
        members, copied = set(operations), list(operations)
        inputs: dict[str, tf.Tensor] = {}
        for operation in copied:
            for tensor in operation.inputs:
                if tensor.op in self._constants and tensor.op not in members:
                    members.add(tensor.op)
                    copied.append(tensor.op)
                elif tensor.op not in members:
                    inputs[tensor.name] = tensor
        outputs = [
            tensor
            for operation in operations
            for tensor in operation.outputs
            if tensor.name in self._outputs or self._live.intersection(tensor.consumers()) - members
        ]

        graph = tf.compat.v1.GraphDef(versions=self._definition.versions)
        if operations[0] in self.refusals:
            graph.library.CopyFrom(self._definition.library)
        piece = Piece(list(operations), list(inputs.values()), outputs, graph)
        renamed = dict(zip(inputs, piece.input_names, strict=True))
        for name, tensor in zip(piece.input_names, piece.inputs, strict=True):
            node = graph.node.add(name=name.removesuffix(":0"), op="Placeholder")
            node.attr["dtype"].type = tensor.dtype.as_datatype_enum
            node.attr["shape"].shape.CopyFrom(tensor.shape.as_proto())
        for operation in copied:
            node = graph.node.add()
            node.CopyFrom(self._nodes[operation.name])
            node.input[:] = [renamed.get(tensor.name, tensor.name) for tensor in operation.inputs]
            node.attr.pop("_class", None)  # It may name an operation of another piece.
        for name, tensor in zip(piece.output_names, outputs, strict=True):
            node = graph.node.add(name=name.removesuffix(":0"), op="Identity", input=[tensor.name])
            node.attr["T"].type = tensor.dtype.as_datatype_enum
        return piece

    def _translate_or_refuse(self, piece: Piece) -> bytes | None:
        """Where it fails, halving finds the operations at fault."""
        try:
            return _translate(piece)
        except Exception as error:  # tf2onnx has no type of its own for what it cannot do.
            refused, half = len(self.refusals), len(piece.operations) // 2
            for operations in (piece.operations[:half], piece.operations[half:]) if half else ():
                self._translate_or_refuse(self._piece(operations))
            if len(self.refusals) == refused:
                self.refusals |= dict.fromkeys(piece.operations, str(error).partition("\n")[0] or repr(error))
            return None


def _translate(piece: Piece) -> bytes:
    logger = logging.getLogger("tf2onnx")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        model, _ = tf2onnx.convert.from_graph_def(
            piece.graph, input_names=piece.input_names, output_names=piece.output_names, opset=OPSET
        )
    finally:
        logger.setLevel(level)
    serialized: bytes = model.SerializeToString()
    for node in partition(serialized).nodes:
        if node.refusal:
            raise ValueError(f"as ONNX's {node.operator_name}: {node.refusal}")
    return serialized
