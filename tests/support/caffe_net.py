"""Writes small Caffe models with seeded weights, and runs them with OpenCV."""

import numpy as np
import pytest


def varint(number):
    low, rest = number & 127, number >> 7
    return bytes([low | 128]) + varint(rest) if rest else bytes([low])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def blob(array, form="current"):
    if form == "old":
        shape = b"".join(field(i + 1, n) for i, n in enumerate((1,) * (4 - array.ndim) + array.shape))
    else:
        shape = field(7, field(1, b"".join(map(varint, array.shape))))
    if form == "half":
        return shape + field(10, 2) + field(12, array.astype("<f2").tobytes())
    return shape + field(5, array.astype("<f4").tobytes())


OLD_TYPES = {"Concat": 3, "Convolution": 4, "Dropout": 6, "InnerProduct": 14, "LRN": 15, "Pooling": 17}
OLD_TYPES |= {"ReLU": 18, "Softmax": 20}


class Net:
    """Each method adds a layer, and gives its top. `form` is "current", "old" (2014) or "half" (NVCaffe)."""

    def __init__(self, *shape, form="current"):
        self.form, self.rng, self.count, self.weights = form, np.random.default_rng(0), 0, b""
        if form == "old":
            self.text = 'input: "data"\n' + "".join(f"input_dim: {n}\n" for n in shape)
        else:
            sizes = " ".join(f"dim: {n}" for n in shape)
            self.text = (
                f'layer {{ name: "data" type: "Input" top: "data" input_param {{ shape {{ {sizes} }} }} }}\n'
            )

    def layer(self, kind, bottoms, settings="", blobs=(), tops=None):
        self.count += 1
        name, bottoms = f"{kind.lower()}{self.count}", [bottoms] if isinstance(bottoms, str) else bottoms
        tops = tops or [name]
        wires = " ".join([*(f'bottom: "{b}"' for b in bottoms), *(f"top: '{t}'" for t in tops)])
        if self.form == "old":
            old_name = "INNER_PRODUCT" if kind == "InnerProduct" else kind.upper()
            self.text += f'layers {{ name: "{name}" type: {old_name} {wires} {settings} }}\n'
            head, layer, slot = field(4, name.encode()) + field(5, OLD_TYPES[kind]), 2, 6
        else:
            self.text += (
                f'layer {{\n  name: "{name}"  # A comment.\n  type: "{kind}" {wires} {settings}\n}}\n'
            )
            head, layer, slot = field(1, name.encode()) + field(2, kind.encode()), 100, 7
        self.weights += field(layer, head + b"".join(field(slot, blob(b, self.form)) for b in blobs))
        return tops[0] if len(tops) == 1 else tops

    def random(self, *shape):
        return self.rng.standard_normal(shape) * (2 / np.prod(shape[1:]) if shape[1:] else 0.1) ** 0.5

    def conv(self, x, channels, filters, k, stride=1, pad=0, group=1, bias=True):
        blobs = [self.random(filters, channels // group, k, k), self.random(filters)][: 1 + bias]
        settings = f"num_output: {filters} kernel_size: {k} stride: {stride} pad: {pad} group: {group}"
        filler = 'weight_filler { type: "xavier" }'
        return self.layer(
            "Convolution", x, f"convolution_param {{ {settings} bias_term: {bias} {filler} }}", blobs
        )

    def relu(self, x):
        return self.layer("ReLU", x, tops=[x])

    def pool(self, x, kind, k, stride, pad=0):
        return self.layer(
            "Pooling", x, f"pooling_param {{ pool: {kind} kernel_size: {k} stride: {stride} pad: {pad} }}"
        )

    def lrn(self, x):
        return self.layer("LRN", x, "lrn_param { local_size: 5 alpha: 0.3 beta: 0.75 }")

    def norm(self, x, channels):
        statistics = [self.random(channels) * 999, self.rng.uniform(500, 2000, channels), np.array([999.0])]
        self.layer("BatchNorm", x, "batch_norm_param { use_global_stats: true }", statistics, [x])
        blobs = [1 + self.random(channels), self.random(channels)]
        return self.layer("Scale", x, "scale_param { bias_term: true }", blobs, [x])

    def dense(self, x, inputs, outputs):
        blobs = [self.random(outputs, inputs), self.random(outputs)]
        return self.layer("InnerProduct", x, f"inner_product_param {{ num_output: {outputs} }}", blobs)

    def classify(self, x, inputs):
        self.layer("Dropout", x, "dropout_param { dropout_ratio: 0.4 }", tops=[x])
        return self.layer("Softmax", self.dense(x, inputs, 10), tops=["prob"])

    def save(self, folder):
        (folder / "deploy.prototxt").write_text(self.text)
        (folder / "net.caffemodel").write_bytes(self.weights)
        return folder / "deploy.prototxt", folder / "net.caffemodel"


def run_opencv(files, x):
    cv2 = pytest.importorskip("cv2")
    if not hasattr(cv2.dnn, "readNetFromCaffe"):
        pytest.skip("OpenCV 5 no longer reads Caffe")
    net = cv2.dnn.readNetFromCaffe(*map(str, files))
    net.setInput(x)
    return net.forward()


# The blocks of four networks, for pictures of 3x67x67.


def alexnet(form="current"):
    n = Net(10, 3, 67, 67, form=form)
    x = n.pool(n.lrn(n.relu(n.conv("data", 3, 16, 11, 4))), "MAX", 3, 2)
    x = n.pool(n.lrn(n.relu(n.conv(x, 16, 32, 5, pad=2, group=2))), "MAX", 3, 2)
    n.classify(n.relu(n.dense(x, 32 * 3 * 3, 64)), 64)
    return n


def googlenet(form="current"):
    n = Net(1, 3, 67, 67, form=form)
    x = n.lrn(n.pool(n.relu(n.conv("data", 3, 16, 7, 2, 3)), "MAX", 3, 2))
    branches = [
        n.relu(n.conv(x, 16, 8, 1)),
        n.relu(n.conv(n.relu(n.conv(x, 16, 12, 1)), 12, 16, 3, pad=1)),
        n.relu(n.conv(n.relu(n.conv(x, 16, 4, 1)), 4, 4, 5, pad=2)),
        n.relu(n.conv(n.pool(x, "MAX", 3, 1, 1), 16, 4, 1)),
    ]
    n.classify(n.pool(n.pool(n.layer("Concat", branches), "MAX", 3, 2), "AVE", 8, 1), 32)
    return n


def resnet(form="current"):
    n = Net(1, 3, 67, 67, form=form)
    x = n.pool(n.relu(n.norm(n.conv("data", 3, 16, 7, 2, 3), 16)), "MAX", 3, 2)
    y = n.relu(n.norm(n.conv(x, 16, 8, 1, 2, bias=False), 8))
    y = n.norm(n.conv(n.relu(n.norm(n.conv(y, 8, 8, 3, pad=1, bias=False), 8)), 8, 32, 1, bias=False), 32)
    x = n.relu(n.layer("Eltwise", [n.norm(n.conv(x, 16, 32, 1, 2, bias=False), 32), y]))
    n.classify(n.pool(x, "AVE", 9, 1), 32)
    return n


def mobilenet(form="current"):
    n = Net(1, 3, 67, 67, form=form)
    x = n.relu(n.norm(n.conv("data", 3, 16, 3, 2, 1, bias=False), 16))
    x = n.relu(n.norm(n.conv(x, 16, 16, 3, 2, 1, group=16, bias=False), 16))
    x = n.relu(n.norm(n.conv(x, 16, 32, 1, bias=False), 32))
    x = n.layer("Pooling", x, "pooling_param { pool: AVE global_pooling: true }")
    n.layer("Softmax", n.conv(x, 32, 10, 1), tops=["prob"])
    return n
