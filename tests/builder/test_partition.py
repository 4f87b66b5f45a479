import json

import networks
import numpy as np
import onnx
import pytest
from judge import assert_close, peer_session
from onnx_graph import I64, Graph, save_external

import ingot

pytestmark = pytest.mark.usefixtures("cache")


def run_in_parts(partition, feed):
    """Ingot runs its parts, and ONNX Runtime the others."""
    values = dict(feed)
    for part in partition.parts:
        inputs = {name: values[name] for name in part.inputs}
        if part.is_taken:
            values |= part.engine(inputs)
        else:
            results = peer_session(onnx.load_from_string(part.model())).run(part.outputs, inputs)
            values |= dict(zip(part.outputs, results, strict=True))
    return values


def assert_parts_match_whole(model, partition, feed, tolerance=2e-5):
    values, peer = run_in_parts(partition, feed), peer_session(model)
    for output, expected in zip(peer.get_outputs(), peer.run(None, feed), strict=True):
        assert_close(values[output.name], expected, tolerance, output.name)


def kinds(partition):
    return [part.is_taken for part in partition.parts]


def refusals(partition):
    return {node.operator_name: node.refusal for node in partition.nodes if node.refusal}


@pytest.mark.parametrize("declares_types", [True, False])
def test_a_foreign_node_in_the_middle_makes_three_parts(device, declares_types):
    model = networks.with_foreign_node()
    if declares_types:
        model.graph.value_info.append(onnx.helper.make_tensor_value_info("Scaler_6_o0", 1, ["batch", 32]))
    partition = ingot.partition(model, device=device, effort=0)
    assert kinds(partition) == [True, False, True]
    assert refusals(partition) == {"ai.onnx.ml.Scaler": "Ingot has no such operator"}
    assert set(partition.parts[2].inputs) == {"Scaler_6_o0", "Tanh_2_o0"}
    for batch in (1, 5):
        assert_parts_match_whole(model, partition, {"x": networks.normal(batch, 16)})


def test_parts_share_one_arena():
    partition = ingot.partition(networks.classifier(), excluded=["Sigmoid"], device="cpu")
    feed = {"image": networks.normal(2, 3, 256, 256)}
    values = run_in_parts(partition, feed)
    engines = [part.engine for part in partition.parts if part.is_taken]
    assert len(engines) == 4

    def arenas_after(chosen):
        ingot.trim_memory("cpu")
        for engine in chosen:
            engine({tensor.name: values[tensor.name] for tensor in engine.inputs})
        return ingot.memory_usage("cpu").arenas

    assert arenas_after(engines) == max(arenas_after([engine]) for engine in engines) > 0


def test_hints_for_the_whole_reach_each_part():
    partition = ingot.partition(networks.classifier(), excluded=["Concat"], shapes={"image": (4, 3, 64, 32)})
    assert [tensor.typical_shape for tensor in partition.parts[2].engine.inputs] == [(4, 64, 16, 8)]


def test_a_node_that_can_wait_does_not_make_another_engine():
    g = Graph("side")
    x = g.inp("x", [2, 3])
    g.out(g.Add(g.Relu(x), g.Tanh(x)), "y", [2, 3])
    assert kinds(ingot.partition(g.model(), excluded=["Tanh"])) == [False, True]


def test_small_parts_stay_with_the_caller():
    model = networks.with_foreign_node()
    model.graph.node[0].name = "first"
    partition = ingot.partition(model, min_nodes=6, excluded=["first"])
    assert kinds(partition) == [False, True]
    assert partition.nodes[0].refusal == "it is excluded"
    assert partition.nodes[1].refusal == "its part would have fewer than 6 nodes"
    assert_parts_match_whole(model, partition, {"x": networks.normal(3, 16)})


def test_each_part_gets_the_constants_that_it_needs():
    g = Graph("constants")
    axes = g.Neg(g.Constant(value_ints=[1]))
    x = g.ReduceSum(g.Tanh(g.ReduceSum(g.inp("x", ["n", 3, 4]), axes, keepdims=0)), axes, keepdims=0)
    g.out(x, "y", ["n"])
    partition = ingot.partition(g.model(), excluded=["Tanh"])
    assert [len(part.inputs) for part in partition.parts] == [1, 1, 1]
    assert_parts_match_whole(g.model(), partition, {"x": networks.normal(2, 3, 4)})


def test_only_tensors_of_known_types_pass_between_parts():
    g = Graph("others")
    pieces = g.SplitToSequence(g.Relu(g.inp("x", [3, 4])))
    g.out(g.Neg(g.SequenceAt(pieces, 1)), "y", [1, 4])
    g.out(g.Identity(g.inp("text", [1], onnx.TensorProto.STRING)), "echo", [1], onnx.TensorProto.STRING)
    partition = ingot.partition(g.model(), excluded=["SequenceAt"])
    assert "would pass between parts" in refusals(partition)["SplitToSequence"]
    assert "not a tensor of a type that Ingot has" in refusals(partition)["Identity"]
    values = run_in_parts(partition, {"x": networks.normal(3, 4), "text": np.array(["a"], object)})
    np.testing.assert_array_equal(values["y"], -np.maximum(networks.normal(3, 4), 0)[1:2])


def test_a_node_that_would_need_an_engine_for_each_value_is_refused():
    g = Graph("axes")
    g.out(g.Relu(g.ReduceSum(g.inp("x", [2, 3]), g.inp("axes", [1], I64))), "y", None)
    partition = ingot.partition(g.model())
    assert list(refusals(partition)) == ["ReduceSum"]
    assert_parts_match_whole(g.model(), partition, {"x": networks.normal(2, 3), "axes": np.array([1])})


def test_parts_hold_the_external_weights(tmp_path):
    model = networks.with_foreign_node()
    save_external(model, tmp_path / "model.onnx")
    assert_parts_match_whole(model, ingot.partition(tmp_path / "model.onnx"), {"x": networks.normal(2, 16)})


@pytest.mark.parametrize("name", networks.WITH_FEEDS)
@pytest.mark.parametrize("seed", range(3))
def test_any_cut_gives_the_same_answers(name, seed):
    model, feeds = networks.WITH_FEEDS[name]()
    names = [node.name for node in model.graph.node]
    partition = ingot.partition(model, excluded=np.random.default_rng(seed).choice(names, 3).tolist())
    assert all(a != b for a, b in zip(kinds(partition), kinds(partition)[1:], strict=False))
    assert_parts_match_whole(model, partition, feeds[1])


def test_any_graph_can_be_grouped():
    assert ingot.group_nodes([True, False, True, True], [[], [0], [0], [1, 2]]) == [[0, 2], [1], [3]]
    with pytest.raises(ingot.Error, match="does not come before it"):
        ingot.group_nodes([True], [[0]])


def test_wrong_calls():
    model = networks.with_foreign_node()
    with pytest.raises(ingot.Error, match="not one of Ingot's"):
        _ = ingot.partition(model).parts[1].engine
    with pytest.raises(ingot.Error, match="take no formats"):
        ingot.partition(model, input_formats="fp16")
    with pytest.raises(ingot.Error, match="is an engine"):
        ingot.partition(ingot.build(networks.perceptron(4, 1), device="cpu").to_bytes())


def test_inspect_shows_the_parts(cli, tmp_path):
    onnx.save(networks.with_foreign_node(), tmp_path / "model.onnx")
    text = cli("inspect", "model.onnx").stdout
    assert "takes 12 of the model's 13 nodes" in text
    assert "Scaler_6  ai.onnx.ml.Scaler  Ingot has no such operator" in text
    parts = json.loads(cli("inspect", "model.onnx", "--json").stdout)["parts"]
    assert [(part["is_taken"], len(part["nodes"])) for part in parts] == [(True, 6), (False, 1), (True, 6)]
