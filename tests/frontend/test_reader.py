"""Files that are damaged, foreign or unusual, and models that Ingot must refuse."""

import contextlib
import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto as T
from onnx import helper, numpy_helper
from onnx_graph import BOOL, Graph, save_external, single_node

import ingot


def build(model):
    return ingot.build(model, device="cpu")


def refused(message):
    return pytest.raises(ingot.Error, match=message)


def dense_layer():
    g = Graph("dense")
    g.out(g.Relu(g.linear(g.inp("x", ["n", 16]), 16, 32)), "y", ["n", 32])
    return g.model()


def constant_model(tensor):
    graph = helper.make_graph(
        [helper.make_node("Identity", ["c"], ["y"])], "g", [], [helper.make_empty_tensor_value_info("y")]
    )
    (graph.sparse_initializer if isinstance(tensor, onnx.SparseTensorProto) else graph.initializer).append(
        tensor
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
            "Git LFS pointer.*git lfs pull",
        ),
        (b"ftrt" + bytes(60), "TensorRT engine"),
        (b"PK\3\4" + bytes(60), "PyTorch checkpoint"),
        (pickle.dumps({}, 2), "pickle"),
        (b"<!DOCTYPE html>", "web page"),
        (b"Just some words.\n", "not an ONNX model"),
        (dense_layer().SerializeToString()[:900], "cut short, at 900 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_file_that_is_not_a_model(content, message, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    with refused(rf"model\.onnx.*{message}"):
        build(tmp_path / "model.onnx")


def test_every_cut_is_refused_and_no_flipped_bit_crashes():
    g = Graph("small")
    x = g.conv(g.inp("x", ["n", 1, 4, 4]), 1, 1, k=1)
    g.outs(g.Reshape(g.MaxPool(x, kernel_shape=[2, 2]), [0, -1]))
    model = g.model()
    del model.opset_import[1:]
    data = model.SerializeToString()
    for size in range(len(data)):
        with refused("."):
            build(data[:size])
    for bit in range(len(data) * 8):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        with contextlib.suppress(ingot.Error):
            build(damaged)


def relocated(tmp_path, location):
    """A model in its own folder, whose data is at `location`, and really in the folder above."""
    folder = tmp_path / "model"
    folder.mkdir()
    save_external(dense_layer(), folder / "model.onnx")
    (folder / "model.onnx.data").rename(tmp_path / "outside.data")
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        if entry.key == "location":
            entry.value = location
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


@pytest.mark.parametrize(
    "location",
    [
        *("../outside.data", "sub/../../outside.data", "{}/outside.data", "../model-2/data"),
        *("link", "link-to-link", "up/outside.data", "beside", "link\0"),
    ],
)
def test_external_data_stays_in_the_folder(location, tmp_path):
    path = relocated(tmp_path, location.format(tmp_path))
    (path.parent / "link").symlink_to(tmp_path / "outside.data")
    (path.parent / "link-to-link").symlink_to("link")
    (path.parent / "up").symlink_to("..")
    # Its name begins with that of the model's folder.
    (tmp_path / "model-2").mkdir()
    (tmp_path / "model-2/data").write_bytes((tmp_path / "outside.data").read_bytes())
    (path.parent / "beside").symlink_to("../model-2/data")
    for read in build, ingot.Network, ingot.partition:
        with refused("outside the model's folder"):
            read(path)


def test_two_dots_after_a_link_do_not_follow_it(tmp_path, cache):
    path = relocated(tmp_path, "elsewhere/../weights")
    (tmp_path / "outside.data").rename(path.parent / "weights")
    (tmp_path / "other").mkdir()
    (path.parent / "elsewhere").symlink_to(tmp_path / "other")
    x = np.ones((1, 16), np.float32)
    np.testing.assert_equal(ingot.load(path, device="cpu")(x), build(dense_layer())(x))


def test_model_and_data_may_both_be_links_into_one_folder(tmp_path):
    """As in the cache of the Hugging Face hub."""
    path = relocated(tmp_path, "weights")
    (tmp_path / "blobs").mkdir()
    path.rename(tmp_path / "blobs/1")
    path.symlink_to("../blobs/1")
    (path.parent / "weights").symlink_to("../blobs/2")
    (tmp_path / "blobs/2").symlink_to("../outside.data")
    with refused("outside the model's folder"):
        build(path)
    (tmp_path / "outside.data").rename(tmp_path / "blobs/2")
    x = np.ones((1, 16), np.float32)
    np.testing.assert_array_equal(build(path)(x)["y"], build(dense_layer())(x)["y"])


def test_external_data_that_is_missing_or_cut(tmp_path):
    path = relocated(tmp_path, "weights")
    with refused("weights.*kept beside the model"):
        build(path)
    with refused("give the model's path"):
        build(path.read_bytes())
    (path.parent / "weights").write_bytes(bytes(100))
    with refused("'weights' has 100 bytes.*cut short"):
        build(path)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "dtype",
    [
        np.float16,
        np.float64,
        np.int8,
        np.uint16,
        np.uint32,
        np.uint64,
        np.int64,
        bool,
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e4m3fn,
        ml_dtypes.int4,
        ml_dtypes.uint2,
        ml_dtypes.float4_e2m1fn,
    ],
)
def test_tensor_encodings(dtype, raw):
    values = np.array([1, 0, -2, 3, -1]).astype(dtype)
    number = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = numpy_helper.from_array(values, "c") if raw else helper.make_tensor("c", number, [5], values)
    y = build(constant_model(tensor))()["y"]
    assert (y.dtype, y.tolist()) == (values.dtype, values.tolist())


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializer(indices):
    values = numpy_helper.from_array(np.array([7, 9], np.float32), "c")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 3])
    assert build(constant_model(sparse))()["y"].tolist() == [[0, 7, 0], [0, 0, 9]]


@pytest.mark.parametrize(
    ("dims", "message"), [([5], "takes 20 bytes"), ([-1], "impossible"), ([2**40] * 2, "impossible")]
)
def test_tensor_whose_shape_does_not_fit_its_data(dims, message):
    with refused(message):
        build(constant_model(T(name="c", data_type=T.FLOAT, dims=dims, raw_data=bytes(8))))


def test_unsupported_operators_are_all_listed():
    g = Graph("g")
    x = g.inp("x", [2])
    branch = g.sub("branch")
    branch.outs(branch.Frobnicate(x, domain="acme"))
    g.outs(g.Mystery(g.Mystery(g.If(True, then_branch=branch.graph(), else_branch=branch.graph()))))
    with refused("Mystery: 'Mystery_1', 'Mystery_2'\n  acme.Frobnicate: 'branch/Frobnicate_0'"):
        build(g.model())


def test_a_model_that_onnx_runtime_laid_out_for_its_processor():
    g = Graph("g")
    g.outs(g.ReorderInput(g.inp("x", [1, 16, 2, 2]), domain="com.microsoft.nchwc"))
    with refused("give the original, or save it at the level ORT_ENABLE_EXTENDED"):
        build(g.model())


@pytest.mark.parametrize(
    ("op", "extra", "attributes", "message"),
    [
        ("Relu", [], {"slope": 0.1}, "attribute 'slope' is not supported"),
        ("Relu", [1.0], {}, "input 1, 'c0', is not supported"),
        ("Relu", [], {"outs": 2}, "output 1, 'Relu_0_o1', is not supported"),
        ("Gelu", [], {"approximate": "fast"}, "'approximate' is 'fast', but must be one of none, tanh"),
        ("Softmax", [], {"axis": 4}, "axis 4 is out of range"),
        ("Add", [[1.0] * 5], {}, "do not broadcast"),
    ],
)
def test_error_names_the_node(op, extra, attributes, message):
    model, _ = single_node(op, [np.ones((2, 3), np.float32), *extra], dynamic=False, **attributes)
    with refused(rf"node '{op}_0' \({op}\): .*{message}"):
        build(model)


def test_nodes_may_be_out_of_order_or_dead():
    g = Graph("g")
    x = g.inp("x", [1])
    g.Mystery(x)
    g.outs(g.Neg(g.Abs(x)))
    g.nodes.reverse()
    assert [y.tolist() for y in build(g.model())([3.0]).values()] == [[-3]]


def test_cycles_and_missing_values():
    g = Graph("g")
    g.outs(g.Neg(g.Abs("Neg_1_o0")))
    with refused("depends on its own output"):
        build(g.model())
    g.nodes[0].input[0] = "nowhere"
    with refused("nothing in the model makes 'nowhere'"):
        build(g.model())


def test_nesting_is_bounded():
    g = Graph("g")
    g.outs(g.Again(g.inp("x", [1], BOOL), domain="local"))
    model = g.model()
    call = helper.make_node("Again", ["a"], ["b"], domain="local")
    model.functions.append(helper.make_function("local", "Again", ["a"], ["b"], [call], []))
    with refused("nested more than 32 deep"):
        build(model)


def test_opset_from_the_future():
    with refused("opset 99"):
        build(single_node("Relu", [np.ones(1, np.float32)], opset=99)[0])
