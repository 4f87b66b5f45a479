"""The benchmark suite's twelve networks, with seeded weights.

Needs torch, torchvision, transformers, onnx and onnxscript, and no network.

    python -m bench.models.networks OUT_DIR [NAME ...]    writes OUT_DIR/NAME.onnx
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
import torchvision.models as tv
from torch import Tensor, nn

from bench.models.suite import SUITE, Shape


def conv(c_in: int, c_out: int, k: int = 3, stride: int = 1, act: type[nn.Module] = nn.ReLU) -> nn.Module:
    return nn.Sequential(nn.Conv2d(c_in, c_out, k, stride, k // 2, bias=False), nn.BatchNorm2d(c_out), act())


class TextLine(nn.Module):
    """CRNN text recogniser: a 64-pixel-high line of any width in, scores per column out."""

    def __init__(self) -> None:
        super().__init__()
        halve_height = nn.MaxPool2d((2, 1))
        self.features = nn.Sequential(
            conv(1, 64),
            nn.MaxPool2d(2),
            conv(64, 128),
            nn.MaxPool2d(2),
            conv(128, 256),
            conv(256, 256),
            halve_height,
            conv(256, 512),
            conv(512, 512),
            halve_height,
        )
        self.rnn = nn.LSTM(512, 256, num_layers=2, bidirectional=True, batch_first=True)
        self.head = nn.Linear(512, 97)

    def forward(self, x: Tensor) -> Tensor:
        columns = self.features(x).mean(2).transpose(1, 2)
        return self.head(self.rnn(columns)[0]).log_softmax(-1)


class Refine(nn.Module):
    def __init__(self, c: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.ReLU(), nn.Conv2d(c, c, 3, 1, 1), nn.ReLU(), nn.Conv2d(c, c, 3, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class Depth(nn.Module):
    """MiDaS v2.1 in shape: a ResNeXt-101 encoder and a decoder that upsamples bilinearly."""

    def __init__(self) -> None:
        super().__init__()
        r = tv.resnext101_32x8d()
        first = nn.Sequential(r.conv1, r.bn1, r.relu, r.maxpool, r.layer1)
        self.stages = nn.ModuleList([first, r.layer2, r.layer3, r.layer4])
        self.lateral = nn.ModuleList(nn.Conv2d(256 << i, 256, 3, 1, 1, bias=False) for i in range(4))
        self.skip = nn.ModuleList(Refine(256) for _ in range(3))
        self.merge = nn.ModuleList(Refine(256) for _ in range(4))
        self.head = nn.Sequential(
            nn.Conv2d(256, 128, 3, 1, 1),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.Conv2d(128, 32, 3, 1, 1),
            nn.ReLU(),
            nn.Conv2d(32, 1, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        taps = []
        for stage, lateral in zip(self.stages, self.lateral, strict=True):
            x = stage(x)
            taps.append(lateral(x))
        y = taps[3]
        for i in (3, 2, 1, 0):
            y = y if i == 3 else y + self.skip[i](taps[i])
            y = F.interpolate(self.merge[i](y), scale_factor=2, mode="bilinear", align_corners=True)
        return self.head(y).squeeze(1)


class Csp(nn.Module):
    def __init__(self, c_in: int, c_out: int, n: int) -> None:
        super().__init__()
        h = c_out // 2
        self.enter = conv(c_in, c_out, 1, act=nn.SiLU)
        self.steps = nn.ModuleList(
            nn.Sequential(conv(h, h, act=nn.SiLU), conv(h, h, act=nn.SiLU)) for _ in range(n)
        )
        self.leave = conv((2 + n) * h, c_out, 1, act=nn.SiLU)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).chunk(2, 1))
        for step in self.steps:
            parts.append(parts[-1] + 0.3 * step(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class Detector(nn.Module):
    """A one-stage detector the size of YOLOv8s: split, concat, SiLU, pooling pyramid, three heads."""

    def __init__(self) -> None:
        super().__init__()

        def down(a: int, b: int) -> nn.Module:
            return conv(a, b, 3, 2, nn.SiLU)

        self.p3 = nn.Sequential(down(3, 32), down(32, 64), Csp(64, 64, 1), down(64, 128), Csp(128, 128, 2))
        self.p4 = nn.Sequential(down(128, 256), Csp(256, 256, 2))
        self.p5 = nn.Sequential(down(256, 512), Csp(512, 512, 1), conv(512, 256, 1, act=nn.SiLU))
        self.pooled = conv(1024, 512, 1, act=nn.SiLU)
        self.up4, self.up3 = Csp(768, 256, 1), Csp(384, 128, 1)
        self.down3, self.down4 = down(128, 128), down(256, 256)
        self.out4, self.out5 = Csp(384, 256, 1), Csp(768, 512, 1)
        self.heads = nn.ModuleList(
            nn.Sequential(conv(c, 128, act=nn.SiLU), conv(128, 128, act=nn.SiLU), nn.Conv2d(128, 84, 1))
            for c in (128, 256, 512)
        )

    def forward(self, x: Tensor) -> Tensor:
        p3 = self.p3(x)
        p4 = self.p4(p3)
        pyramid = [self.p5(p4)]
        for _ in range(3):
            pyramid.append(F.max_pool2d(pyramid[-1], 5, 1, 2))
        p5 = self.pooled(torch.cat(pyramid, 1))
        p4 = self.up4(torch.cat([F.interpolate(p5, scale_factor=2.0), p4], 1))
        p3 = self.up3(torch.cat([F.interpolate(p4, scale_factor=2.0), p3], 1))
        p4 = self.out4(torch.cat([self.down3(p3), p4], 1))
        p5 = self.out5(torch.cat([self.down4(p4), p5], 1))
        y = torch.cat([head(p).flatten(2) for head, p in zip(self.heads, (p3, p4, p5), strict=True)], 2)
        return torch.cat([y[:, :4], y[:, 4:].sigmoid()], 1)


class Hidden(nn.Module):
    """A transformers model, reduced to one tensor in and its last hidden state out."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).last_hidden_state


def bert(**config: int) -> nn.Module:
    from transformers import BertConfig, BertModel

    return Hidden(BertModel(BertConfig(**config), add_pooling_layer=False))


def vit() -> nn.Module:
    from transformers import ViTConfig, ViTModel

    return Hidden(ViTModel(ViTConfig(), add_pooling_layer=False))


def gpt2() -> nn.Module:
    from transformers import GPT2Config, GPT2Model

    return Hidden(GPT2Model(GPT2Config(use_cache=False)))


def whisper_encoder() -> nn.Module:
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    config = WhisperConfig(d_model=512, encoder_layers=6, encoder_attention_heads=8, encoder_ffn_dim=2048)
    return Hidden(WhisperEncoder(config))


MAKERS: dict[str, Callable[[], nn.Module]] = {
    "resnet50": tv.resnet50,
    "googlenet": lambda: tv.googlenet(aux_logits=False, init_weights=False),
    "mobilenet_v2": tv.mobilenet_v2,
    "efficientnet_b0": tv.efficientnet_b0,
    "detector": Detector,
    "text_line": TextLine,
    "depth": Depth,
    "minilm": lambda: bert(hidden_size=384, num_hidden_layers=6, intermediate_size=1536),
    "bert_base": bert,
    "vit_b16": vit,
    "gpt2": gpt2,
    "whisper_encoder": whisper_encoder,
}


def sample(name: str, shape: Shape, seed: int = 1) -> Tensor:
    random = torch.Generator().manual_seed(seed)
    if SUITE[name].tokens:
        return torch.randint(0, 30000, shape, generator=random)
    return torch.randn(shape, generator=random)


@torch.no_grad()
def build(name: str) -> nn.Module:
    """The network in eval mode, its activations scaled as a trained one's are."""
    torch.manual_seed(0)
    model = MAKERS[name]()
    norms = [m for m in model.modules() if isinstance(m, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = None
        # A positive shift keeps ReLUs mostly open; without it a random network amplifies rounding.
        norm.bias.uniform_(0.5, 1.0)
        norm.weight.uniform_(0.4, 0.8)
    for block in model.modules():
        if isinstance(block, tv.resnet.Bottleneck):
            block.bn3.weight.mul_(0.3)
            block.bn3.bias.zero_()
        if isinstance(block, TextLine):
            block.head.weight.mul_(30)
            for weight_name, weight in block.rnn.named_parameters():
                weight.mul_(4 if "weight_ih" in weight_name else 1)
    for parameter in model.parameters():
        # An exporter merges equal tensors, and one bias for all layers would never leave the cache.
        if parameter.ndim == 1 and (parameter == parameter[0]).all() and not norms:
            parameter.add_(0.02 * torch.randn_like(parameter))
    if norms:
        _, channels, height, width = SUITE[name].shapes[0]
        model.train()(sample(name, (4, channels, min(height, 128), min(width, 128)), seed=0))
    return model.eval()


def export(name: str, model: nn.Module, folder: Path) -> Path:
    """Both of PyTorch's exporters are in use, and they write very different graphs: so does the suite."""
    path, network = folder / f"{name}.onnx", SUITE[name]
    output = "scores" if name == "text_line" else "output"
    if name == "gpt2":
        example = sample(name, (2, 16))
        how = {"dynamo": True, "dynamic_shapes": (network.dynamic,), "opset_version": 18, "verbose": False}
    else:
        example = sample(name, network.shapes[0])
        axes = {"input": network.dynamic, output: {0: "batch"}}
        how = {"dynamo": False, "dynamic_axes": axes, "opset_version": 11 if name == "text_line" else 17}
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as partial:
        torch.onnx.export(
            model, (example,), Path(partial, path.name), input_names=["input"], output_names=[output], **how
        )
        # The model goes last, so that it never exists without its external data.
        for file in sorted(Path(partial).iterdir(), reverse=True):
            file.rename(folder / file.name)
    return path


class Masked(Hidden):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        return self.body(x, attention_mask=mask).last_hidden_state


def export_with_mask(name: str, path: Path) -> None:
    """A text model of the suite, with an attention mask as its second input."""
    tokens = sample(name, (2, 16))
    mask = (torch.arange(16) < torch.tensor([[16], [9]])).long()
    names = ["input", "mask"]
    axes = dict.fromkeys(names, SUITE[name].dynamic)
    model = Masked(build(name).get_submodule("body")).eval()
    torch.onnx.export(model, (tokens, mask), path, input_names=names, dynamic_axes=axes, dynamo=False)


if __name__ == "__main__":
    for chosen in sys.argv[2:] or SUITE:
        print(export(chosen, build(chosen), Path(sys.argv[1])), flush=True)
