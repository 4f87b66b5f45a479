import caffe_net
import numpy as np
import pytest
from caffe_net import Net, run_opencv
from judge import assert_close
from networks import normal

import ingot

NETWORKS = [
    *((name, "current") for name in ("alexnet", "googlenet", "resnet", "mobilenet")),
    ("alexnet", "old"),
    ("googlenet", "old"),
    ("resnet", "half"),
]


def assert_matches_opencv(net, folder, x, device="cpu"):
    prototxt, weights = net.save(folder)
    (actual,) = ingot.build(prototxt, weights=weights, device=device, effort=0)(x).values()
    assert_close(actual, run_opencv((prototxt, weights), x), 2e-5)


@pytest.mark.parametrize(("name", "form"), NETWORKS)
def test_networks(device, name, form, tmp_path):
    assert_matches_opencv(getattr(caffe_net, name)(form), tmp_path, normal(3, 3, 67, 67), device)


def other(n):
    return n.layer("TanH", "data")


# Each takes `data` of 4x9x12.
LAYERS = {
    "average past the edge": lambda n: n.pool("data", "AVE", 3, 2, 1),
    "average without padding": lambda n: n.pool("data", "AVE", 4, 3),
    "window that would begin in the padding": lambda n: n.pool("data", "MAX", 2, 2, 1),
    "oblong pool": lambda n: n.layer(
        "Pooling", "data", "pooling_param { kernel_h: 2 kernel_w: 3 stride: 2 ceil_mode: false }"
    ),
    "oblong convolution": lambda n: n.layer(
        "Convolution",
        "data",
        "convolution_param { num_output: 6 kernel_h: 1 kernel_w: 3 pad_w: 2 pad_h: 0 "
        "dilation: 2 stride: [2, 1] }",
        [n.random(6, 4, 1, 3), n.random(6)],
    ),
    "deconvolution": lambda n: n.layer(
        "Deconvolution",
        "data",
        "convolution_param { num_output: 6 kernel_size: 4 stride: 2 pad: 1 group: 2 }",
        [n.random(4, 3, 4, 4), n.random(6)],
    ),
    "inner product of rows": lambda n: n.layer(
        "InnerProduct",
        "data",
        "inner_product_param { num_output: 5 axis: 2 bias_term: false }",
        [n.random(5, 108)],
    ),
    "norm within channels": lambda n: n.layer(
        "LRN", "data", "lrn_param { local_size: 3 alpha: 0.5 norm_region: WITHIN_CHANNEL }"
    ),
    "weighted sum": lambda n: n.layer(
        "Eltwise", ["data", other(n)], "eltwise_param { coeff: 2 coeff: -1e-1 }"
    ),
    "product": lambda n: n.layer("Eltwise", ["data", other(n)], "eltwise_param { operation: PROD }"),
    "gate": lambda n: n.layer(
        "Scale", ["data", n.layer("Sigmoid", n.dense("data", 432, 4))], "scale_param { axis: 0 }"
    ),
    "leaky": lambda n: n.layer("ReLU", "data", "relu_param { negative_slope: 0.1 }"),
    "prelu": lambda n: n.layer("PReLU", "data", blobs=[n.random(4)]),
    "activations": lambda n: n.layer(
        "BNLL", n.layer("ELU", n.layer("Power", "data", "power_param { scale: 2 }"))
    ),
    "power": lambda n: n.layer(
        "Power", n.layer("AbsVal", "data"), "power_param { power: 1.5 scale: 2 shift: 1 }"
    ),
    "slices": lambda n: n.layer(
        "Concat",
        n.layer(
            "Slice", "data", "slice_param { axis: 2 slice_point: 2 slice_point: 7 }", tops=["a", "b", "c"]
        )[::-1],
        "concat_param { axis: 2 }",
    ),
    "crop": lambda n: n.layer(
        "Crop", ["data", n.pool("data", "MAX", 3, 2)], "crop_param { offset: 1 offset: 3 }"
    ),
    "reshaping": lambda n: n.layer(
        "Reshape",
        n.layer(
            "Flatten", n.layer("Permute", "data", "permute_param { order: 0 order: 2 order: 3 order: 1 }")
        ),
        "reshape_param { shape { dim: 0 dim: -1 dim: 4 } }",
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers(name, tmp_path):
    net = Net(1, 4, 9, 12)
    LAYERS[name](net)
    assert_matches_opencv(net, tmp_path, normal(2, 4, 9, 12))


def test_layers_for_training_are_left_out_and_unread_blobs_are_outputs(tmp_path):
    net = Net(1, 4)
    net.layer("Accuracy", "data", "include { phase: TRAIN }")
    net.layer("ReLU", net.layer("Power", "data", "power_param { shift: 1 }", tops=["b"]), tops=["b"])
    net.layer("Bias", "data", blobs=[np.arange(4)], tops=["a"])
    prototxt, weights = net.save(tmp_path)
    outputs = ingot.build(prototxt, weights=weights, device="cpu")([[-2.0, -1, 0, 1]])
    assert {name: y.tolist() for name, y in outputs.items()} == {"b": [[0, 0, 1, 2]], "a": [[-2, 0, 2, 4]]}


def test_the_command(cli, tmp_path):
    files, x = caffe_net.googlenet().save(tmp_path), normal(2, 3, 67, 67)
    cli("build", "deploy.prototxt", "--weights", "net.caffemodel")
    expected = ingot.load(files[0], weights=files[1])(x)["prob"]
    assert_close(ingot.load(tmp_path / "deploy.engine")(data=x)["prob"], expected, 1e-5)
    assert "half of a Caffe model" in cli.fails("build", "deploy.prototxt")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"LRN"', '"Python"', "Python: 'lrn3'"),
        ('"Input"', '"Data"', "give the deploy.prototxt"),
        ("local_size: 5", "local_size: 5 knee: 1", r"layer 'lrn3' \(LRN\): lrn_param.knee is not supported"),
        ("num_output: 16", "num_output: 18", r"needs weights of shape \[18, 3, 11, 11\]"),
        ("bias_term: True", "bias_term: false", "takes 1 blobs, but the .caffemodel has 2"),
        ('"convolution1"  #', '"other"  #', "lacks its weights"),
        ('bottom: "data"', 'bottom: "date"', "no blob 'date'"),
        ("group: 2", "group: 0", "0 groups do not divide"),
        ("stride: 4", "stride: 0", "layer 'convolution1'"),
        ("kernel_size: 11", "kernel_size: eleven", "not a number"),
        ("kernel_size: 11", f"kernel_size: {2**63 - 1}", "not a number of its type"),
        ("pool: MAX", "pool: STOCHASTIC", "not one of MAX, AVE"),
        ("dim: 67", "dim: -67", "has the shape"),
        ("top: 'prob'", "top: 'prob", "should have a closing quote"),
        ("top: 'prob'", "top {", "should have a field's name or a closing brace"),
    ],
)
def test_a_fault_is_named(old, new, message, tmp_path):
    net = caffe_net.alexnet()
    net.text = net.text.replace(old, new, 1)
    prototxt, weights = net.save(tmp_path)
    with pytest.raises(ingot.Error, match=message):
        ingot.build(prototxt, weights=weights, device="cpu")


def test_an_empty_blob_of_an_absurd_shape(tmp_path):
    net = Net(1, 4)
    net.relu("data")
    shape = caffe_net.field(7, caffe_net.field(1, b"".join(map(caffe_net.varint, [2**40, 2**40, 0]))))
    net.weights = caffe_net.field(100, caffe_net.field(7, shape))
    prototxt, weights = net.save(tmp_path)
    with pytest.raises(ingot.Error, match="a blob of shape"):
        ingot.build(prototxt, weights=weights, device="cpu")


def test_too_many_weights_are_not_made_up(cli, tmp_path):
    net = Net(1, 2**20)
    net.layer("InnerProduct", "data", f"inner_product_param {{ num_output: {2**20} }}")
    result = cli.finish("trtexec", f"--deploy={net.save(tmp_path)[0]}", "--output=innerproduct1")
    assert "the weights to make up pass the limit" in result.stderr


def test_weights_that_are_cut_short(tmp_path):
    net = caffe_net.alexnet()
    net.weights = net.weights[:9999]
    prototxt, weights = net.save(tmp_path)
    with pytest.raises(ingot.Error, match="cut short"):
        ingot.build(prototxt, weights=weights, device="cpu")
    with pytest.raises(ingot.Error, match="not a Caffe prototxt"):
        ingot.build(weights, weights=prototxt, device="cpu")
