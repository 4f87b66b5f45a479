"""Decoders in the other forms that exporters give them."""

import dataclasses
import gc

import numpy as np
import onnx
import pytest
from bench.models import decoders
from decoding import Reference, prompt_of, tiny_decoder
from onnx import helper, numpy_helper

import ingot

PROMPTS = [prompt_of(n) for n in (1, 70, 2, 3, 33)]


def with_window(folder, slides):
    """Its first layer sees eight positions. onnxruntime-genai's builder then lets that cache slide."""
    path = tiny_decoder(folder, "group") / "model.onnx"
    model = onnx.load(path, load_external_data=False)
    node = next(node for node in model.graph.node if node.op_type == "GroupQueryAttention")
    node.attribute.append(helper.make_attribute("local_window_size", 8))
    if slides:
        node.attribute.insert(0, helper.make_attribute("sliding_window_cache", 1))
        for port in (*model.graph.input, *model.graph.output):
            if ".0." in port.name:
                port.type.tensor_type.shape.dim[2].dim_param = f"{port.name[:4]}_sliding_length"
    path.write_bytes(model.SerializeToString())
    return folder


def test_a_cache_that_slides(device, tmp_path, cache):
    model = ingot.Generator(with_window(tmp_path / "sliding", True), device=device, effort=0, prompt_chunk=32)
    assert model.decoder.has_state_rows
    reference = Reference(with_window(tmp_path / "growing", False))
    assert model.generate_ids(PROMPTS, max_tokens=12) == [reference.greedy(ids, 12) for ids in PROMPTS]


def traced(path, has_past):
    """As older exporters trace it: one graph has a past and no causal mask, and the other has no past."""
    graph = onnx.load(path).graph
    for node in graph.node:
        if has_past and node.op_type == "LessOrEqual":
            node.input[1] = node.input[0]
    if not has_past:
        for port in [port for port in graph.input if port.name.startswith("past")]:
            _, heads, _, depth = (size.dim_value for size in port.type.tensor_type.shape.dim)
            empty = numpy_helper.from_array(np.zeros((1, heads, 0, depth), np.float32))
            graph.node.insert(0, helper.make_node("Constant", [], [f"no_{port.name}"], value=empty))
            for node in graph.node:
                node.input[:] = [f"no_{name}" if name == port.name else name for name in node.input]
            graph.input.remove(port)
    return graph


def as_branch(graph, prefix):
    made = {name for node in graph.node for name in node.output}
    for node in graph.node:
        node.name = prefix + node.name
        for names in node.input, node.output:
            names[:] = [prefix + name if name in made else name for name in names]
    outputs = [helper.make_empty_tensor_value_info(prefix + port.name) for port in graph.output]
    return helper.make_graph(graph.node, prefix, [], outputs)


def merged(first, later):
    branches = {"then_branch": as_branch(later, "later/"), "else_branch": as_branch(first, "first/")}
    choice = helper.make_node("If", ["use_cache_branch"], [port.name for port in later.output], **branches)
    inputs = [*later.input, helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1])]
    return helper.make_graph([choice], "merged", inputs, later.output, later.initializer)


def export_with_two_graphs(plain, folder, is_merged):
    first, later = (traced(plain / "model.onnx", has_past) for has_past in (False, True))
    files = {"decoder_model": first, "decoder_with_past_model": later}
    folder.mkdir()
    for name, graph in ({"decoder_model_merged": merged(first, later)} if is_merged else files).items():
        opsets = [helper.make_opsetid("", 23)]
        onnx.save(helper.make_model(graph, opset_imports=opsets), folder / f"{name}.onnx")
    return folder


@pytest.mark.parametrize("is_merged", [True, False])
def test_both_graphs_hold_the_weights_once(device, tmp_path, cache, is_merged):
    shape = dataclasses.replace(decoders.TINY, width=256, depth=64, inner=512, vocabulary=8000)
    plain = tiny_decoder(tmp_path / "plain", shape=shape)
    gc.collect()
    before = ingot.memory_usage(device).weights
    model = ingot.Generator(
        export_with_two_graphs(plain, tmp_path / "export", is_merged), device=device, effort=0
    )
    assert ingot.memory_usage(device).weights - before < 1.05 * model.decoder.memory().weights
    # Only the graph without a past begins again at the first token.
    model.generate_ids([PROMPTS[1]], max_tokens=1)
    stream = model.stream_ids(longer := PROMPTS[1] + prompt_of(40), max_tokens=4)
    assert [token for tokens in stream for token in tokens] == Reference(plain, shape.depth).greedy(longer, 4)
    assert stream.reused_tokens == 0


@pytest.mark.parametrize("is_merged", [True, False])
def test_a_decoder_without_a_past_reads_the_prompt(device, tmp_path, cache, is_merged):
    plain = tiny_decoder(tmp_path / "plain")
    export_with_two_graphs(plain, tmp_path / "export", is_merged)
    model, reference = ingot.Generator(tmp_path / "export", device=device, effort=0), Reference(plain)
    assert model.generate_ids(PROMPTS, max_tokens=8) == [reference.greedy(ids, 8) for ids in PROMPTS]
    # A few more tokens follow the cache one by one. Many are read faster from the beginning.
    for more, reused in (3, 70), (40, 0):
        stream = model.stream_ids(PROMPTS[1] + prompt_of(more), max_tokens=4)
        assert [token for tokens in stream for token in tokens] == reference.greedy(
            PROMPTS[1] + prompt_of(more), 4
        )
        assert stream.reused_tokens == reused

    limited = ingot.Generator(tmp_path / "export", device=device, effort=0, memory_limit="64MiB")
    assert limited.generate_ids(PROMPTS[1:2], max_tokens=8) == [reference.greedy(PROMPTS[1], 8)]
    stream = limited.stream_ids(PROMPTS[1] + prompt_of(40), max_tokens=1)
    assert (sum(map(len, stream)), stream.reused_tokens) == (1, 70)
