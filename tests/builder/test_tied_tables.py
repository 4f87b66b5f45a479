"""On the CPU, a table that is also a layer's weights is stored once, in the layer's panels."""

import dataclasses

import numpy as np
import onnx
import pytest
from bench.models import decoders
from decoding import Reference, prompt_of, step_feed, tiny_decoder
from judge import assert_close
from networks import normal
from onnx_graph import I64, Graph

import ingot

ROWS, WIDTH = 4001, 96  # The last panel is not full.
TABLE = normal(ROWS, WIDTH, seed=1)
IDS = np.array([[0, 15, 16, 4000], [-1, -ROWS, 3999, 77]])
FORMS = ["transposed", "gemm", "columns", "twin", "twin_gemm"]


def tied(form, table=TABLE, weights=None):
    """`weights` are those of a twin, where the exporter has written the table twice."""
    g, kind = Graph("tied"), onnx.helper.np_dtype_to_tensor_dtype(table.dtype)
    ids, weights = g.inp("ids", ["batch", "length"], I64), table if weights is None else weights
    stored = g.const(table.T.copy() if form == "columns" else table)
    rows = g.Gather(g.Transpose(stored) if form == "columns" else stored, ids)
    flat = g.Flatten(g.Abs(rows), axis=2)
    if form.endswith("gemm"):
        scores = g.Gemm(flat, stored if form == "gemm" else g.const(weights), transB=1)
    elif form == "twin":
        scores = g.MatMul(flat, g.const(weights.T.copy()))
    else:
        scores = g.MatMul(flat, stored if form == "columns" else g.Transpose(stored))
    g.out(rows, "rows", ["batch", "length", WIDTH], kind)
    g.out(scores, "scores", [None, ROWS], kind)
    return g.model()


def assert_computes(engine, table, weights=None, tolerance=1e-5):
    results, rows = engine(IDS), table[IDS]
    np.testing.assert_array_equal(results["rows"], rows)
    weights = table if weights is None else weights
    assert_close(
        np.float64(results["scores"]), np.float64(abs(rows).reshape(-1, WIDTH)) @ weights.T, tolerance
    )


def copies_held(engine, element_bytes=4):
    """In memory, and in the file."""
    sizes = engine.memory().weights, len(engine.to_bytes())
    return [round(size / (TABLE.size * element_bytes)) for size in sizes]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 1e-3)])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_stored_once(form, dtype, tolerance):
    table = TABLE.astype(dtype)
    engine = ingot.build(tied(form, table), device="cpu")
    assert engine.memory().weights < 1.01 * TABLE.nbytes and len(engine.to_bytes()) < 1.02 * TABLE.nbytes
    assert_computes(engine, table, tolerance=tolerance)
    assert_computes(ingot.build(engine.to_bytes(), device="cpu"), table, tolerance=tolerance)
    for beyond in ROWS, -ROWS - 1:
        with pytest.raises(ingot.Error, match=f"{beyond}"):
            engine(np.array([[beyond]]))


def test_twins_are_refitted_apart_and_together():
    model = tied("twin")
    table_name, weights_name = (tensor.name for tensor in model.graph.initializer)
    engine, other = ingot.build(model, device="cpu"), TABLE.copy()
    other[-1, -1] += 1
    engine.refit({weights_name: other.T.copy()})
    assert copies_held(engine) == [2, 2]
    assert_computes(engine, TABLE, other)
    engine.refit({table_name: other})
    assert copies_held(engine) == [1, 1]
    assert_computes(engine, other)
    engine.refit({table_name: TABLE})
    assert_computes(engine, TABLE, other)


@pytest.mark.parametrize("form", ["transposed", "twin"])
def test_the_rows_keep_their_digits_beside_a_product_in_bf16(form):
    engine = ingot.build(tied(form), device="cpu", precision="bf16")
    assert_computes(engine, TABLE, tolerance=1e-2)
    engine.refit({})
    assert_computes(engine, TABLE, tolerance=1e-2)


def test_a_table_that_ingot_packs():
    engine = ingot.build(tied("transposed"), device="cpu", weight_precision="int8")
    assert copies_held(engine, element_bytes=1) == [1, 1]
    results = engine(IDS)
    step = np.abs(TABLE).max() / 127
    np.testing.assert_allclose(results["rows"], TABLE[IDS], atol=step)
    engine.refit({})
    np.testing.assert_array_equal(engine(IDS)["rows"], results["rows"])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("bits", [4, 8])
def test_a_table_that_the_exporter_has_packed(tmp_path, bits, dtype):
    shape = dataclasses.replace(decoders.TINY, layers=1, vocabulary=50_001)
    folder = tiny_decoder(tmp_path, "group", shape=shape, bits=bits, dtype=dtype)
    engine = ingot.build(folder / "model.onnx", device="cpu")
    values_and_scales = shape.vocabulary * shape.width * (bits / 8 + 4 / decoders.BLOCK)
    assert max(engine.memory().weights, len(engine.to_bytes())) < 1.1 * values_and_scales
    ids, reference = [*prompt_of(20), shape.vocabulary - 1], Reference(folder)
    feed = step_feed(reference.names, [ids], 0) | reference.empty
    for each in engine, ingot.build(engine.to_bytes(), device="cpu"):
        assert_close(
            np.float32(each(feed)["logits"][0]), reference.logits(ids), 2e-4 if dtype == np.float32 else 1e-2
        )


def test_a_tied_table_is_streamed(tmp_path):
    shape = decoders.Shape(layers=8, width=256, heads=4, key_heads=2, inner=1024, vocabulary=8000, context=64)
    folder, ids = tiny_decoder(tmp_path, shape=shape), prompt_of(9)
    ingot.build(folder / "model.onnx", device="cpu").save(tmp_path / "model.engine")
    engine = ingot.load(tmp_path / "model.engine", device="cpu", memory_limit="32MiB")
    assert (tmp_path / "model.engine").stat().st_size > 32 << 20
    reference = Reference(folder, shape.depth)
    feed = step_feed(reference.names, [ids], 0) | reference.empty
    assert_close(engine(feed)["logits"][0], reference.logits(ids), 2e-4)
