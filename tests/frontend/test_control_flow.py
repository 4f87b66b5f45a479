import numpy as np
import pytest
from judge import assert_matches_peer
from onnx import helper
from onnx_graph import BOOL, F32, I64, Graph

import ingot


def loop_body(g):
    body = g.sub("body")
    return body, body.inp("i", [], I64), body.inp("go", [], BOOL)


def branches(g, make_then, make_else):
    graphs = {}
    for name, make in (("then_branch", make_then), ("else_branch", make_else)):
        branch = g.sub(f"{name}{len(g.nodes)}")
        branch.outs(make(branch))
        graphs[name] = branch.graph()
    return graphs


def has_plan(engine):
    return bool(engine.info().plans)


def step_names(engine):
    return [step.name for step in engine.info().plans[0].steps]


def test_if_on_data_with_branches_of_unlike_sizes(device):
    g = Graph("if")
    x = g.inp("x", ["n", 4])
    h = g.Relu(x)
    sides = branches(g, lambda b: b.linear(h, 4, 3), lambda b: b.Concat(x, h, axis=0))
    g.outs(g.Tanh(g.If(g.Greater(g.ReduceSum(x, keepdims=0), 0.0), **sides)))
    feeds = [{"x": g.rand(n, 4) + shift} for n, shift in [(3, 5), (2, -5), (7, 5), (0, 0)]]
    assert has_plan(assert_matches_peer(g.model(), feeds, device))


def test_branch_may_give_an_outer_value_or_a_constant(device):
    g = Graph("if")
    x = g.inp("x", [3])
    g.outs(
        g.If(g.inp("c", [], BOOL), **branches(g, lambda b: b.Identity(x), lambda b: b.Identity([1.0, 2.0])))
    )
    assert_matches_peer(g.model(), [{"x": g.rand(3), "c": np.array(c)} for c in (True, False)], device)


def test_branch_that_cannot_run_is_an_error_only_when_taken(device):
    g = Graph("if")
    x = g.inp("x", [6])
    g.outs(g.If(g.inp("c", [], BOOL), **branches(g, lambda b: b.Reshape(x, [4]), lambda b: b.Neg(x))))
    engine = ingot.build(g.model(), device=device)
    (y,) = engine(np.ones(6, np.float32), False).values()
    assert y.tolist() == [-1] * 6
    with pytest.raises(ingot.Error, match=r"Reshape.*cannot be reshaped"):
        engine(np.ones(6, np.float32), True)


def test_while_loop_with_a_nested_if_and_a_stacked_output(device):
    g = Graph("collatz")
    b, _, _ = loop_body(g)
    n = b.inp("n", [], I64)
    step = b.If(
        b.Equal(b.Mod(n, 2), 0), **branches(b, lambda s: s.Div(n, 2), lambda s: s.Add(s.Mul(n, 3), 1))
    )
    b.outs(b.Greater(step, 1), step, b.Identity(n))
    g.outs(*g.Loop("", True, g.inp("start", [], I64), body=b.graph(), outs=2))
    assert_matches_peer(g.model(), [{"start": np.array(n)} for n in (6, 27, 2)], device)


@pytest.mark.parametrize("most", [15, 16, 17, 80, 81, 1000, 100000])
def test_a_long_loop_ends_at_its_condition_or_its_limit(device, most):
    """A GPU takes such a loop over from the host."""
    g = Graph("counter")
    b, _, _ = loop_body(g)
    count, first, second = b.inp("count", []), b.inp("first", [4, 64]), b.inp("second", [4, 64])
    turned = b.Add(b.Tanh(b.MatMul(first, g.rand(64, 64, scale=0.05))), b.Mul(count, 0.01))
    b.outs(b.Less(count, g.inp("end", [])), b.Add(count, 1.0), b.Identity(second), turned)
    g.outs(*g.Loop(most, True, 0.0, g.inp("x", [4, 64]), "x", body=b.graph(), outs=3))
    feeds = [{"end": np.array(end, np.float32), "x": g.rand(4, 64)} for end in (3, 15, 16, 17, 79, 700)]
    assert_matches_peer(g.model(), feeds, device)


def test_nested_loops_see_outer_values_and_counters(device):
    g = Graph("nested")
    x = g.inp("x", ["n", 3])
    outer, i, go = loop_body(g)
    inner = outer.sub("inner")
    j, inner_go, total = inner.inp("j", [], I64), inner.inp("inner_go", [], BOOL), inner.inp("total", [3])
    inner.outs(inner.Identity(inner_go), inner.Add(total, inner.Mul(inner.Gather(x, j), inner.Gather(x, i))))
    outer.outs(
        outer.Identity(go), outer.Loop(outer.Add(i, 1), "", np.zeros(3, np.float32), body=inner.graph())
    )
    g.outs(g.Loop(g.Gather(g.Shape(x), 0), "", body=outer.graph()))
    assert has_plan(assert_matches_peer(g.model(), [{"x": g.rand(n, 3)} for n in (4, 1, 9)], device))


def test_carried_values_may_swap(device):
    g = Graph("fibonacci")
    b, _, go = loop_body(g)
    first, second = b.inp("first", [2]), b.inp("second", [2])
    b.outs(b.Identity(go), b.Identity(second), b.Add(first, second))
    g.outs(*g.Loop(g.inp("steps", [], I64), "", g.inp("x", [2]), [1.0, 1.0], body=b.graph(), outs=2))
    assert_matches_peer(g.model(), [{"steps": np.array(n), "x": g.rand(2)} for n in (5, 0, 1)], device)


@pytest.mark.parametrize("through_identity", [False, True])
def test_weights_that_a_loop_hands_on_are_constants(device, through_identity):
    """tf2onnx makes each weight of a recurrent layer a carried value."""

    def model(carries_weights):
        g = Graph("recurrent")
        weights = g.const(g.rand(64, 64, scale=0.1))
        b, _, go = loop_body(g)
        inner = b.inp("inner", [64, 64]) if carries_weights else weights
        state = b.inp("state", ["n", 64])
        handed_on = [b.Identity(inner) if through_identity else inner] * carries_weights
        b.outs(b.Identity(go), *handed_on, b.Tanh(b.MatMul(state, inner)))
        carried = [*[weights] * carries_weights, g.inp("x", ["n", 64])]
        results = g.Loop(g.inp("steps", [], I64), "", *carried, body=b.graph(), outs=len(carried))
        last_weights, y = results if carries_weights else (weights, results)
        g.outs(g.MatMul(y, last_weights))
        return g.model()

    rows = Graph("feeds").rand(3, 64)
    feeds = [{"steps": np.array(steps), "x": rows[:n]} for steps, n in [(5, 3), (0, 2), (1, 1)]]
    carrying, plain = (assert_matches_peer(model(carries), feeds, device) for carries in (True, False))
    assert step_names(carrying) == step_names(plain)


def test_scan_along_other_axes_and_backwards(device):
    g = Graph("scan")
    b = g.sub("body")
    state = b.Tanh(b.Add(b.linear(b.inp("state", [2, 3]), 3, 3), b.inp("row", [2, 3])))
    b.outs(state, b.Neg(state))
    axes = {
        "scan_input_axes": [1],
        "scan_input_directions": [1],
        "scan_output_axes": [-1],
        "scan_output_directions": [1],
    }
    g.outs(
        *g.Scan(g.rand(2, 3), g.inp("x", [2, "steps", 3]), body=b.graph(), num_scan_inputs=1, outs=2, **axes)
    )
    assert_matches_peer(g.model(), [{"x": g.rand(2, n, 3)} for n in (4, 1)], device)


def sequence_loop(g, make_element, steps):
    b, i, go = loop_body(g)
    b.inputs.append(helper.make_tensor_sequence_value_info("items", F32, None))
    b.outs(b.Identity(go), b.SequenceInsert("items", make_element(b, i)))
    return g.Loop(steps, "", g.SequenceConstruct("x"), body=b.graph())


def test_loop_may_read_the_sequence_that_it_grows(device):
    g = Graph("history")
    g.inp("x", ["n"])
    items = sequence_loop(g, lambda b, i: b.Sin(b.SequenceAt("items", i)), g.inp("steps", [], I64))
    g.outs(g.ConcatFromSequence(g.SequenceErase(items, 0), axis=0, new_axis=1), g.SequenceAt(items, -1))
    feeds = [{"x": g.rand(n), "steps": np.array(steps)} for n, steps in [(3, 4), (5, 1)]]
    assert has_plan(assert_matches_peer(g.model(), feeds, device))


def test_sequence_of_unlike_shapes_unrolls_its_loop(device):
    g = Graph("prefixes")
    x = g.inp("x", [6])
    items = sequence_loop(g, lambda b, i: b.Slice(x, [0], b.Unsqueeze(i, [0])), g.inp("steps", [], I64))
    g.outs(g.ConcatFromSequence(items, axis=0))
    assert_matches_peer(
        g.model(), [{"x": g.rand(6), "steps": np.array(steps)} for steps in (4, 2, 0)], device
    )


def test_sequences_pass_in_and_out_as_lists(device):
    g = Graph("lists")
    g.inputs.append(helper.make_tensor_sequence_value_info("items", F32, None))
    parts = g.SplitToSequence(g.inp("x", ["n", 2]), 3)
    for name in (parts, g.SequenceInsert("items", "x", 0)):
        g.outputs.append(helper.make_tensor_sequence_value_info(name, F32, None))
    feeds = [
        {"items": [g.rand(2), g.rand(1, 3)][:count], "x": g.rand(n, 2)}
        for count, n in [(2, 7), (1, 6), (2, 1)]
    ]
    assert assert_matches_peer(g.model(), feeds, device).inputs[0].is_sequence


def test_local_functions_take_attributes_and_call_each_other(device):
    leaky = helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(
        helper.make_attribute_ref("alpha", helper.AttributeProto.FLOAT, ref_attr_name="slope")
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    inner = helper.make_function(
        "local",
        "Leaky",
        ["a"],
        ["b"],
        [leaky],
        opsets,
        attribute_protos=[helper.make_attribute("slope", 0.5)],
    )
    calls = [
        helper.make_node("Leaky", ["a"], ["t"], domain="local"),
        helper.make_node("Leaky", ["t"], ["b"], domain="local", slope=0.25),
    ]
    g = Graph("functions")
    g.outs(g.Twice(g.inp("x", [2]), domain="local"))
    model = g.model()
    model.functions.extend([inner, helper.make_function("local", "Twice", ["a"], ["b"], calls, opsets)])
    (y,) = ingot.build(model, device=device)([-8.0, 3.0]).values()
    assert y.tolist() == [-1, 3]


def filling_loop(stacked_row):
    """Writes a row of a table in each iteration, from the row before, and carries another table unchanged."""
    g = Graph("fill")
    body, i, go = loop_body(g)
    table, steps = body.inp("table", [9, 4]), body.inp("steps", [9, 4])
    row = body.Add(body.Gather(table, i), body.Gather(steps, i))
    filled = body.ScatterND(table, body.Reshape(body.Add(i, 1), [1, 1]), body.Unsqueeze(row, [0]))
    body.outs(body.Identity(go), filled, body.Identity(steps), stacked_row(body, table, filled))
    first = g.inp("first", [9, 4])
    g.outs(*g.Loop(g.inp("n", [], I64), True, first, first, body=body.graph(), outs=3), g.Neg(first))
    return g.model(), [{"first": g.rand(9, 4), "n": np.array(n)} for n in (8, 1, 3)]


def test_a_loop_updates_its_state_in_place(device):
    model, feeds = filling_loop(lambda body, table, filled: body.ReduceMax(filled, axes=[0]))
    engine = assert_matches_peer(model, feeds, device)
    table_bytes = 9 * 4 * 4
    profile = ingot.Benchmark(engine, feeds[0]).profile(1)
    assert any(step.name == "scatter" for step in profile)
    copies = [
        step for step in profile if step.name in ("copy", "map") and step.bytes_moved >= 2 * table_bytes
    ]
    assert len(copies) == 2  # Of the loop's results, to the model's outputs.


def test_a_loop_keeps_old_state_that_it_still_reads(device):
    assert_matches_peer(*filling_loop(lambda body, table, filled: body.Sub(filled, table)), device)
