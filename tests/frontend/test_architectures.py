"""Public architectures, small and with random weights, through both of PyTorch's exporters."""

import numpy as np
import pytest
from judge import assert_matches_peer

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

ENCODER = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 96}
TEXT = ENCODER | {"vocab_size": 100}

# name: (settings, input, exporter)
TRANSFORMERS = {
    "DebertaV2": (
        TEXT | {"relative_attention": True, "position_buckets": 16, "pos_att_type": ["p2c", "c2p"]},
        "text",
        "trace",
    ),
    "MPNet": (TEXT, "text", "trace"),
    "T5Encoder": (
        {"vocab_size": 100, "d_model": 64, "d_kv": 16, "d_ff": 96, "num_layers": 2, "num_heads": 4},
        "text",
        "trace",
    ),
    "Llama": (TEXT | {"num_key_value_heads": 2, "use_cache": False}, "text", "dynamo"),
    "Gemma2": (
        TEXT | {"num_key_value_heads": 2, "head_dim": 16, "sliding_window": 8, "use_cache": False},
        "text",
        "dynamo",
    ),
    "ModernBert": (TEXT | {"pad_token_id": 0, "local_attention": 8}, "text", "dynamo"),
    "Wav2Vec2": (ENCODER | {"conv_dim": [32] * 7}, "audio", "trace"),
    "Segformer": ({"depths": [1] * 4}, "picture", "trace"),
    "Swinv2": (
        {"embed_dim": 24, "depths": [2, 2], "num_heads": [2, 4], "window_size": 4},
        "picture",
        "trace",
    ),
    "Dinov2": (ENCODER | {"image_size": 64, "patch_size": 16}, "picture", "trace"),
}
SHAPES = {
    "text": [(2, 19), (3, 37)],
    "audio": [(2, 4000), (1, 6173)],
    "picture": [(2, 3, 96, 128), (1, 3, 160, 96)],
}


def export(module, feed, path, exporter):
    torch = pytest.importorskip("torch")
    example = tuple(map(torch.from_numpy, feed.values()))
    axes = {
        name: [axis for axis, size in enumerate(x.shape) if axis != x.ndim - 3 or size != 3]
        for name, x in feed.items()
    }
    if exporter == "dynamo":
        settings = {
            "dynamic_shapes": [dict.fromkeys(dynamic, torch.export.Dim.DYNAMIC) for dynamic in axes.values()]
        }
    else:
        settings = {"dynamic_axes": axes, "opset_version": 17, "dynamo": False}
    with torch.no_grad():
        torch.onnx.export(module.eval(), example, path, input_names=list(feed), **settings)
    return path


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_transformers(name, device, tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    settings, kind, exporter = TRANSFORMERS[name]
    torch.manual_seed(0)
    model_type = getattr(transformers, f"{name}Model")

    class HiddenState(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model_type(model_type.config_class(**settings))

        def forward(self, x, mask=None):
            return self.model(x, **({} if mask is None else {"attention_mask": mask})).last_hidden_state

    random = np.random.default_rng(0)

    def feed(shape):
        if kind != "text":
            return {"x": random.standard_normal(shape, np.float32)}
        lengths = shape[1] - 5 * np.arange(shape[0])[:, None]
        return {"x": random.integers(2, 100, shape), "mask": (np.arange(shape[1]) < lengths).astype(np.int64)}

    feeds = [feed(shape) for shape in SHAPES[kind]]
    assert_matches_peer(
        export(HiddenState(), feeds[0], tmp_path / "model.onnx", exporter), feeds, device, 1e-4
    )


def test_mask_rcnn(device, tmp_path):
    """Its export has TopK, NonZero, NonMaxSuppression, RoiAlign, ScatterElements, If and Loop."""
    torch, detection = pytest.importorskip("torch"), pytest.importorskip("torchvision.models.detection")
    torch.manual_seed(0)
    backbone = detection.backbone_utils.resnet_fpn_backbone(
        backbone_name="resnet18", weights=None, norm_layer=torch.nn.BatchNorm2d
    )
    model = detection.MaskRCNN(
        backbone, 3, min_size=96, max_size=160, rpn_post_nms_top_n_test=20, box_detections_per_img=5
    )

    class OnePicture(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, x):
            return tuple(self.model([x])[0].values())

    random = np.random.default_rng(0)
    feeds = [{"x": random.random(shape, np.float32)} for shape in [(3, 100, 130), (3, 141, 90)]]
    assert_matches_peer(export(OnePicture(), feeds[0], tmp_path / "model.onnx", "trace"), feeds, device, 1e-3)
