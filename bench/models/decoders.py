"""A decoder of Llama's architecture with seeded weights, under the names that optimum gives.

It is written without PyTorch, so that a billion weights take seconds. The nodes are those of a traced export.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# How the cache is written. "concat" is optimum's, and "group" is that of onnxruntime-genai's builder.
SPELLINGS = ("concat", "group", "multi_head", "attention")
BLOCK = 32
_POOL = 1 << 24
_LAST = 2**63 - 1


@dataclass(frozen=True)
class Shape:
    layers: int = 16
    width: int = 2048
    heads: int = 32
    key_heads: int = 8
    depth: int = 64
    inner: int = 8192
    vocabulary: int = 128256
    context: int = 8192


LLAMA_1B = Shape()
TINY = Shape(layers=2, width=64, heads=4, key_heads=2, depth=16, inner=96, vocabulary=300, context=600)


class _Writer:
    def __init__(self, shape: Shape, data: Any, dtype: Any, bits: int | None, spelling: str) -> None:
        self.shape, self.data, self.dtype, self.bits, self.spelling = (
            shape,
            data,
            np.dtype(dtype),
            bits,
            spelling,
        )
        self.real = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.random = np.random.default_rng(0)
        count = min(_POOL, 8 * shape.width * shape.vocabulary)
        self.normal = self.random.standard_normal(count, np.float32)
        self.pools: dict[Any, np.ndarray] = {}

    def op(self, kind: str, *operands: Any, outputs: list[str] | None = None, **attributes: Any) -> str:
        outputs = outputs or [f"{kind}_{len(self.nodes)}"]
        inputs = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        self.nodes.append(helper.make_node(kind, inputs, outputs, outputs[0], **attributes))
        return outputs[0]

    def constant(self, value: Any) -> str:
        array = np.asarray(value, self.dtype if isinstance(value, float) else None)
        self.weights.append(numpy_helper.from_array(array, f"constant_{len(self.weights)}"))
        return self.weights[-1].name

    def stored(self, pool: np.ndarray, *shape: int) -> str:
        """A large weight, from a random place in a pool of random numbers."""
        kind, count = helper.np_dtype_to_tensor_dtype(pool.dtype), int(np.prod(shape))
        tensor = TensorProto(
            name=f"weight_{len(self.weights)}", data_type=kind, dims=shape, data_location=TensorProto.EXTERNAL
        )
        self.data.write(bytes(-self.data.tell() % 64))
        for key, value in (
            ("location", "model.onnx_data"),
            ("offset", self.data.tell()),
            ("length", count * pool.itemsize),
        ):
            tensor.external_data.add(key=key, value=str(value))
        while count > 0:
            count -= self.data.write(pool[self.random.integers(len(pool) // 2) :][:count]) // pool.itemsize
        self.weights.append(tensor)
        return tensor.name

    def matrix(self, columns: int, depth: int) -> list[str]:
        """[columns, depth]; or its packed values and their scales."""
        if depth not in self.pools:
            spread = 1 if self.bits is None else (2**self.bits) / 12**0.5
            self.pools[depth] = (self.normal / (depth**0.5 * spread)).astype(self.dtype)
        if self.bits is None:
            return [self.stored(self.pools[depth], columns, depth)]
        if "bytes" not in self.pools:
            self.pools["bytes"] = self.random.integers(0, 256, len(self.normal), np.uint8)
        packed = self.stored(self.pools["bytes"], columns, depth // BLOCK, BLOCK * self.bits // 8)
        return [packed, self.stored(self.pools[depth], columns, depth // BLOCK)]

    def linear(self, x: str, depth: int, columns: int, matrix: list[str] | None = None) -> str:
        matrix = matrix or self.matrix(columns, depth)
        if self.bits is None:
            return self.op("MatMul", x, self.op("Transpose", matrix[0], perm=[1, 0]))
        sizes = {"K": depth, "N": columns, "bits": self.bits, "block_size": BLOCK}
        return self.op("MatMulNBits", x, *matrix, domain="com.microsoft", **sizes)

    def embed(self, table: list[str]) -> str:
        if self.bits is None:
            return self.op("Gather", table[0], "input_ids")
        rows = self.op("Reshape", table[0], [self.shape.vocabulary, -1])
        return self.op(
            "GatherBlockQuantized",
            rows,
            "input_ids",
            table[1],
            domain="com.microsoft",
            bits=self.bits,
            block_size=BLOCK,
        )

    def norm(self, x: str) -> str:
        wide = self.op("Cast", x, to=TensorProto.FLOAT)
        mean = self.op("ReduceMean", self.op("Pow", wide, np.float32(2)), [-1])
        root = self.op("Sqrt", self.op("Add", mean, np.float32(1e-5)))
        unit = self.op("Cast", self.op("Mul", wide, self.op("Div", np.float32(1), root)), to=self.real)
        return self.op("Mul", self.random.uniform(0.5, 1.5, self.shape.width).astype(self.dtype), unit)

    def size(self, x: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", x), axis)

    def prepare_positions(self) -> None:
        half = self.shape.depth // 2
        frequencies = (5e5 ** -(np.arange(half) / half)).astype(np.float32)
        if self.spelling == "group":
            angles = np.outer(np.arange(self.shape.context), frequencies)
            self.tables = [self.constant(wave(angles).astype(self.dtype)) for wave in (np.cos, np.sin)]
            last = self.op("Sub", self.op("ReduceSum", "attention_mask", [1], keepdims=0), 1)
            self.lengths = [
                self.op("Cast", x, to=TensorProto.INT32) for x in (last, self.size("attention_mask", 1))
            ]
            return
        positions = self.op("Cast", self.op("Unsqueeze", "position_ids", [1]), to=TensorProto.FLOAT)
        angles = self.op(
            "Transpose", self.op("MatMul", frequencies.reshape(1, half, 1), positions), perm=[0, 2, 1]
        )
        both = self.op("Unsqueeze", self.op("Concat", angles, angles, axis=-1), [1])
        self.tables = [self.op("Cast", self.op(wave, both), to=self.real) for wave in ("Cos", "Sin")]
        past = self.size("past_key_values.0.key", 2)
        total = self.op("Add", past, self.size("input_ids", 1))
        queries = self.op("Unsqueeze", self.op("Range", past, total, 1), [0, 1, 3])
        is_causal = self.op("LessOrEqual", self.op("Range", 0, total, 1), queries)
        is_token = self.op("Cast", self.op("Unsqueeze", "attention_mask", [1, 2]), to=TensorProto.BOOL)
        self.mask = self.op(
            "Where", self.op("And", is_causal, is_token), 0.0, float(np.finfo(self.dtype).min)
        )

    def by_heads(self, x: str) -> str:
        return self.op("Transpose", self.op("Reshape", x, [0, 0, -1, self.shape.depth]), perm=[0, 2, 1, 3])

    def joined(self, x: str) -> str:
        return self.op("Reshape", self.op("Transpose", x, perm=[0, 2, 1, 3]), [0, 0, -1])

    def rotate(self, x: str) -> str:
        half = [self.shape.depth // 2]
        first, second = self.op("Slice", x, [0], half, [3]), self.op("Slice", x, half, [_LAST], [3])
        turned = self.op("Concat", self.op("Neg", second), first, axis=-1)
        return self.op("Add", self.op("Mul", x, self.tables[0]), self.op("Mul", turned, self.tables[1]))

    def for_each_head(self, x: str) -> str:
        shape = self.shape
        repeated = self.op(
            "Expand", self.op("Unsqueeze", x, [2]), [1, 1, shape.heads // shape.key_heads, 1, 1]
        )
        return self.op("Reshape", repeated, [0, shape.heads, -1, shape.depth])

    def attend(self, layer: int, q: str, k: str, v: str) -> str:
        shape = self.shape
        pasts, presents = (
            [f"{name}.{layer}.{part}" for part in ("key", "value")] for name in ("past_key_values", "present")
        )
        outputs = [f"attended.{layer}", *presents]
        if self.spelling == "group":
            heads = {"num_heads": shape.heads, "kv_num_heads": shape.key_heads, "domain": "com.microsoft"}
            return self.op(
                "GroupQueryAttention",
                q,
                k,
                v,
                *pasts,
                *self.lengths,
                *self.tables,
                outputs=outputs,
                do_rotary=1,
                **heads,
            )
        q, k, v = self.rotate(self.by_heads(q)), self.rotate(self.by_heads(k)), self.by_heads(v)
        if self.spelling == "attention":
            return self.joined(self.op("Attention", q, k, v, self.mask, *pasts, outputs=outputs))
        if self.spelling == "multi_head":
            operands = *map(self.joined, (q, k, v)), "", "", self.mask, *pasts
            return self.op(
                "MultiHeadAttention",
                *operands,
                outputs=outputs,
                num_heads=shape.heads,
                domain="com.microsoft",
            )
        k, v = (
            self.for_each_head(self.op("Concat", past, new, axis=2, outputs=[present]))
            for past, new, present in zip(pasts, (k, v), presents, strict=True)
        )
        scores = self.op(
            "Mul", self.op("MatMul", q, self.op("Transpose", k, perm=[0, 1, 3, 2])), shape.depth**-0.5
        )
        return self.joined(
            self.op("MatMul", self.op("Softmax", self.op("Add", scores, self.mask), axis=-1), v)
        )

    def layer(self, index: int, x: str) -> str:
        shape, normed = self.shape, self.norm(x)
        q, k, v = (
            self.linear(normed, shape.width, n * shape.depth) for n in (shape.heads, *[shape.key_heads] * 2)
        )
        x = self.op(
            "Add", x, self.linear(self.attend(index, q, k, v), shape.heads * shape.depth, shape.width)
        )
        normed = self.norm(x)
        gate, up = (self.linear(normed, shape.width, shape.inner) for _ in range(2))
        gated = self.op("Mul", self.op("Mul", gate, self.op("Sigmoid", gate)), up)
        return self.op("Add", x, self.linear(gated, shape.inner, shape.width))

    def ports(self, name: str, length: str) -> list[onnx.ValueInfoProto]:
        shape = [
            "batch_size",
            self.shape.key_heads,
            length,
            "kv_cache_dim" if self.spelling == "group" else self.shape.depth,
        ]
        names = [f"{name}.{layer}.{part}" for layer in range(self.shape.layers) for part in ("key", "value")]
        return [helper.make_tensor_value_info(name, self.real, shape) for name in names]

    def model(self) -> onnx.ModelProto:
        shape = self.shape
        self.prepare_positions()
        table = self.matrix(shape.vocabulary, shape.width)
        x = self.embed(table)
        for index in range(shape.layers):
            x = self.layer(index, x)
        self.op(
            "Identity", self.linear(self.norm(x), shape.width, shape.vocabulary, table), outputs=["logits"]
        )

        total, rows = "past_sequence_length + sequence_length", ["batch_size", "sequence_length"]
        fed = {"input_ids": rows, "attention_mask": ["batch_size", total]} | (
            {} if self.spelling == "group" else {"position_ids": rows}
        )
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, axes) for name, axes in fed.items()]
        logits = helper.make_tensor_value_info("logits", self.real, [*rows, shape.vocabulary])
        graph = helper.make_graph(
            self.nodes,
            "decoder",
            inputs + self.ports("past_key_values", "past_sequence_length"),
            [logits, *self.ports("present", total)],
            self.weights,
        )
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def write(
    folder: Path, shape: Shape, dtype: Any = np.float32, bits: int | None = None, spelling: str = "concat"
) -> Path:
    """With `bits`, the weights are quantised in blocks of 32. The embedding is tied to the last layer."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "model.onnx_data").open("wb") as data:
        (folder / "model.onnx").write_bytes(
            _Writer(shape, data, dtype, bits, spelling).model().SerializeToString()
        )
    (folder / "config.json").write_text(json.dumps({"max_position_embeddings": shape.context}))
    return folder
