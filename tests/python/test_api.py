import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import networks
import numpy as np
import onnx
import pytest
from judge import assert_close
from networks import normal
from onnx_graph import I64, Graph

import ingot


@pytest.fixture
def engine(device):
    """z = a - b and y = a + b, in that order."""
    g = Graph("pair")
    a, b = g.inp("a", ["n", 2]), g.inp("b", ["n", 2])
    g.out(g.Sub(a, b), "z", ["n", 2])
    g.out(g.Add(a, b), "y", ["n", 2])
    return ingot.build(g.model(), device=device)


A, B = normal(3, 2, seed=1), normal(3, 2, seed=2)


def test_describes_itself(engine, device):
    assert [(t.name, t.dtype, t.shape) for t in engine.inputs] == [
        (name, np.float32, ("n", 2)) for name in "ab"
    ]
    assert [t.name for t in engine.outputs] == ["z", "y"]
    assert engine.device.startswith(device)


def test_inputs_go_by_position_keyword_or_dict(engine):
    feed = {"b": B, "a": A}
    for outputs in engine(A, B), engine(A, b=B), engine(feed), engine.create_context(threads=1).run(feed):
        assert list(outputs) == ["z", "y"]
        np.testing.assert_array_equal(outputs["z"], A - B, strict=True)


def test_takes_arrays_as_people_have_them(engine):
    unaligned = np.frombuffer(b"\0" + A.tobytes(), np.float32, offset=1).reshape(A.shape)
    for a in np.asfortranarray(A), np.repeat(A, 2, 1)[:, ::2], A.astype(">f4"), A.tolist(), unaligned:
        np.testing.assert_array_equal(engine(a, B)["y"], A + B)


def test_writes_into_the_callers_array(engine):
    y = np.empty_like(A)
    outputs = engine.create_context().run({"a": A, "b": B}, out={"y": y})
    assert outputs["y"] is y
    np.testing.assert_equal(outputs, {"z": A - B, "y": A + B})


def test_results_outlive_later_runs_and_the_engine(device):
    engine = ingot.build(networks.perceptron(2, 1), device=device)
    context, first = engine.create_context(), engine(A)["y"]
    kept = first.copy()
    del engine
    gc.collect()
    assert not np.array_equal(context.run({"x": B})["y"], kept)
    np.testing.assert_array_equal(first, kept)


def test_is_safe_from_any_thread(engine):
    def is_right(i):
        a = normal(i % 7, 2, seed=i)
        return np.array_equal(engine(a, a)["y"], 2 * a)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(400)))


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        (lambda e: e(A), "bad_argument", "also needs the input 'b'"),
        (lambda e: e(A, B, A), "bad_argument", "3 inputs were given"),
        (lambda e: e(A, c=B), "bad_argument", "no input named 'c'"),
        (lambda e: e(A, B[:2]), "bad_shape", "axis 0 must be 3, as it is in input 'a'"),
        (lambda e: e(A, B.astype(np.float64)), "bad_type", "'b' is f64"),
        (lambda e: e(A, "text"), "bad_type", "array of numbers"),
        (lambda e: e.create_context().run({"a": A, "b": B}, out={"y": A[:2].copy()}), "bad_shape", "[3, 2]"),
        (lambda e: e.create_context().run({"a": A, "b": B}, out={"y": A.T}), "bad_argument", "C-contiguous"),
        (lambda e: e.create_context().run({"a": A, "b": B}, out={"y": B}), "bad_argument", "overlaps input"),
        (lambda e: e.create_context().run({"a": A, "b": B}, out=[A]), "bad_argument", "dict by name"),
        (lambda e: e.create_context().run({0: A}), "bad_argument", "dict by name"),
        (lambda e: e.save(None), "bad_argument", "not a path"),
        (lambda e: ingot.load("absent.engine"), "io", "No such file"),
        (lambda e: ingot.build(b"words"), "bad_model", "not an ONNX model"),
        (lambda e: ingot.build(3), "bad_argument", "not a model"),
        (lambda e: ingot.build(b"", shape={}), "bad_argument", "'shape' is not an option"),
        (lambda e: ingot.build(b"", shapes={"x": "big"}), "bad_argument", "give a shape"),
    ],
)
def test_every_failure_is_an_error_and_the_engine_goes_on(engine, call, code, words):
    engine(A, B)
    with pytest.raises(ingot.Error) as failure:
        call(engine)
    assert failure.value.code == code and words in str(failure.value)
    np.testing.assert_array_equal(engine(A, B)["y"], A + B)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda e: e.create_context(threads="2"), "threads is '2'"),
        (lambda e: e.create_context(threads=2**40), "at most 32 bits"),
        (lambda e: e.memory({"a": 3}), r"shapes\['a'\] is 3"),
        (lambda e: e.memory([3]), "dict by name"),
        (lambda e: e.refit({1: 2}), "dict by name"),
        (lambda e: ingot.memory_usage(3), "device is 3"),
        (lambda e: ingot.set_memory_limit(None, 3), "device is 3"),
        (lambda e: ingot.trim_memory(None), "device is None"),
        (lambda e: ingot.check(e, [1]), "dict by name"),
        (lambda e: ingot.check("model.onnx", {}), "instance of Engine"),
        (lambda e: ingot.check(e, {"a": A, "b": B}, "small"), "tolerance is"),
        (lambda e: ingot.Benchmark(e, [1]), "dict by name"),
        (lambda e: ingot.Benchmark(e, {"a": A, "b": B}).profile("3"), "runs is"),
        (lambda e: ingot.build(b"", shapes={0: 4}), "dict by name"),
        (lambda e: ingot.build(b"", input_formats={"a": np.float16}), "format of 'a'"),
        (lambda e: ingot.load_operators(3), "not a path"),
        (lambda e: ingot.register_operator("Name", 3), "factory is 3"),
        (lambda e: ingot.partition(b"", min_nodes="2"), "min_nodes is"),
        (lambda e: ingot.group_nodes([True], []), "reads has 0"),
        (lambda e: ingot.Network().add_input("x", "real", [1]), "cannot hold real"),
        (lambda e: ingot.Network().add_input("x", np.float32, 3), "shape is 3"),
        (lambda e: ingot.Network().add_output(3), "tensor is 3"),
    ],
)
def test_an_argument_of_the_wrong_type_is_an_error_that_names_it(engine, call, words):
    with pytest.raises(ingot.Error, match=words):
        call(engine)


def test_a_number_in_a_list_never_wraps():
    g = Graph("small")
    g.out(g.Neg(g.inp("x", [1], onnx.TensorProto.INT8)), "y", [1], onnx.TensorProto.INT8)
    engine = ingot.build(g.model(), device="cpu")
    assert engine([100])["y"] == -100
    with pytest.raises(ingot.Error, match="does not fit in int8"):
        engine([300])


def test_a_node_to_keep_in_fp32_must_exist(classifier):
    with pytest.raises(ingot.Error, match="no node 'absent'"):
        ingot.build(classifier, device="cpu", precision="fp16", keep_fp32=["absent"])


def test_a_node_that_is_kept_in_fp32_is_not_multiplied_in_bf16():
    model = networks.perceptron(64, 2)
    products = [node.name for node in model.graph.node if node.op_type in ("MatMul", "Gemm")]
    feed = {model.graph.input[0].name: normal(3, 64)}

    def result(**options):
        engine = ingot.build(model, device="cpu", **options)
        (output,) = engine(feed).values()
        return [step.precision for step in engine.info().plans[0].steps if step.precision], output

    assert result(precision="bf16", keep_fp32=products[:1])[0] == ["fp32", "bf16"]
    np.testing.assert_array_equal(result(precision="bf16", keep_fp32=products)[1], result()[1])


def test_a_model_is_a_path_bytes_or_a_proto(classifier):
    image = normal(1, 3, 8, 8)
    sources = classifier, str(classifier), classifier.read_bytes(), onnx.load(classifier)
    first, *others = (ingot.build(source, device="cpu")(image)["scores"] for source in sources)
    for scores in others:
        np.testing.assert_array_equal(scores, first)


def test_saves_loads_and_pickles(engine, tmp_path, device):
    engine.save(tmp_path / "pair.engine")
    sources = tmp_path / "pair.engine", engine.to_bytes(), bytearray(engine.to_bytes())
    for again in [
        *(ingot.load(source, device=device) for source in sources),
        pickle.loads(pickle.dumps(engine)),
    ]:
        assert again.load_report.cache_miss == ""
        np.testing.assert_array_equal(again(A, B)["z"], A - B)


def test_a_shape_is_a_hint_and_no_limit(device):
    shapes = [{"x": ((1, 4), (2, 4), (3, 4))}, {"batch": 16}]
    engine = ingot.build(networks.perceptron(4, 2), device=device, shapes=shapes)
    assert engine.info().dimensions == (ingot.DimensionInfo("batch", (1, 16), (2, 16), (3, 16)),)
    assert engine.inputs[0].typical_shape == (2, 4)
    assert engine(normal(1000, 4))["y"].shape == (1000, 4)
    assert engine.memory({"x": (1000, 4)}).activations >= 16000


def test_a_dimension_takes_its_min_opt_and_max():
    def dimensions(sizes):
        engine = ingot.build(networks.perceptron(4, 2), device="cpu", shapes={"batch": sizes})
        return engine.info().dimensions

    assert (
        dimensions((1, 4, 8))
        == dimensions(((1,), (4,), (8,)))
        == (ingot.DimensionInfo("batch", (1,), (4,), (8,)),)
    )
    for sizes, words in ((4, 1, 8), "in the order min, opt, max"), ((1, 8), "one size, or three"):
        with pytest.raises(ingot.Error, match=words):
            dimensions(sizes)


def test_formats_change_the_types_and_the_layout(device):
    image = normal(2, 3, 9, 12).astype(np.float16)
    plain = ingot.build(networks.classifier(), device=device)(image.astype(np.float32))["scores"]
    formats = {"input_formats": "fp16:nhwc", "output_formats": {"scores": "bf16"}}
    engine = ingot.build(networks.classifier(), device=device, shapes={"image": (2, 9, 12, 3)}, **formats)
    assert engine.inputs[0].typical_shape == (2, 9, 12, 3)
    assert_close(engine(image.transpose(0, 2, 3, 1))["scores"], plain.astype(ml_dtypes.bfloat16), 4e-3)


def test_progress_can_cancel_a_build():
    def stop(phase, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ingot.build(networks.classifier(), progress=stop)


def test_an_endless_loop_can_be_cancelled():
    g = Graph("endless")
    body = g.sub("body")
    body.inp("i", [], I64)
    body.out(body.Identity(body.inp("go", [], onnx.TensorProto.BOOL)), "go on", [], onnx.TensorProto.BOOL)
    body.out(body.Neg(body.inp("v", [2])), "next", [2])
    g.out(g.Loop("", True, g.inp("x", [2]), body=body.graph()), "y", [2])
    context = ingot.build(g.model(), device="cpu").create_context()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(context.run, {"x": normal(2)})
        while not run.done():
            context.cancel()
    assert run.exception().code == "cancelled"


@pytest.mark.parametrize(
    "option",
    [
        {"precision": np.float16},
        {"shapes": (1, 24)},
        {"keep_fp32": "Relu_1"},
        {"effort": "high"},
        {"scratch_limit": -1},
        {"float_layers": [1]},
        {"progress": 3},
    ],
)
def test_an_option_of_another_type_gets_an_example(option):
    (name,) = option
    with pytest.raises(ingot.Error, match=f"{name} is .*as in {name}="):
        ingot.build(networks.perceptron(24, 2), **option)


def test_none_leaves_any_option_at_its_default():
    model = networks.perceptron(24, 2)
    options = dict.fromkeys(ingot.Options.__annotations__) | {"device": "cpu"}
    assert ingot.build(model, **options).to_bytes() == ingot.build(model, device="cpu").to_bytes()
