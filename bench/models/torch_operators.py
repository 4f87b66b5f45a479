"""Single operators as PyTorch computes them, at the sizes of real pipelines."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# By name: a function of tensors, and a maker of its inputs.
Operators = dict[str, tuple[Callable[..., Tensor], Callable[[], list[Tensor]]]]


def half(*shape: int) -> Tensor:
    return torch.randn(shape).half()


def attention(heads: int, length: int, width: int, keys: int = 0, dtype: torch.dtype = torch.half) -> Any:
    return lambda: [
        torch.randn(1, heads, n, width).to(dtype) for n in (length, keys or length, keys or length)
    ]


def spectrogram(x: Tensor) -> Tensor:
    window = torch.hann_window(1024, device=x.device)
    return torch.stft(x, 1024, 256, window=window, center=False, return_complex=False)


def recurrent(layer: nn.Module) -> nn.Module:
    layer.register_forward_hook(lambda _layer, _inputs, outputs: outputs[0])
    return layer


CLIFFS: Operators = {
    "topk 50 of a vocabulary": (lambda x: x.topk(50).values, lambda: [torch.randn(1, 128256)]),
    "topk 300 of a detector's scores": (lambda x: x.topk(300).values, lambda: [torch.randn(1, 672000)]),
    "topk 10 of 64 rows": (lambda x: x.topk(10).values, lambda: [torch.randn(64, 100000)]),
    "sort": (lambda x: x.sort(descending=True).values, lambda: [torch.randn(1, 128256)]),
    "cumsum": (lambda x: x.cumsum(1), lambda: [torch.rand(1, 4_000_000)]),
    "argmax over classes": (lambda x: x.argmax(1), lambda: [half(1, 150, 512, 512)]),
    "softmax of a vocabulary": (lambda x: x.softmax(1), lambda: [torch.randn(1, 128256)]),
    "stft": (spectrogram, lambda: [torch.randn(2, 480000)]),
    "bicubic resize": (
        lambda x: F.interpolate(x, (2160, 3840), mode="bicubic"),
        lambda: [half(1, 3, 1080, 1920)],
    ),
    "grid sample": (
        lambda x, grid: F.grid_sample(x, grid, align_corners=False),
        lambda: [torch.randn(8, 32, 200, 200), torch.rand(8, 20000, 4, 2) * 2 - 1],
    ),
    "scatter add": (
        lambda x, index, rows: x.scatter_add(0, index.expand(-1, 64), rows),
        lambda: [torch.randn(50000, 64), torch.randint(0, 50000, (400000, 1)), torch.randn(400000, 64)],
    ),
    "group norm": (nn.GroupNorm(32, 256).half(), lambda: [half(1, 256, 512, 512)]),
    "transposed convolution": (nn.ConvTranspose2d(256, 128, 4, 2, 1).half(), lambda: [half(8, 256, 64, 64)]),
    "depthwise 31x31": (nn.Conv2d(128, 128, 31, 1, 15, groups=128).half(), lambda: [half(8, 128, 56, 56)]),
    "lstm 1024 units": (recurrent(nn.LSTM(1024, 1024).half()), lambda: [half(200, 32, 1024)]),
    "gru 512 units": (recurrent(nn.GRU(512, 512).half()), lambda: [half(200, 1, 512)]),
    "batched product": (torch.matmul, lambda: [half(64, 1024, 512), half(64, 512, 1024)]),
    "product in fp32": (nn.Linear(4096, 4096), lambda: [torch.randn(4096, 4096)]),
    "causal attention": (
        lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True),
        attention(32, 8192, 128),
    ),
    "attention, heads 256 wide": (F.scaled_dot_product_attention, attention(16, 4096, 256)),
    "attention of one query": (F.scaled_dot_product_attention, attention(32, 1, 128, keys=32768)),
    "attention in fp32": (F.scaled_dot_product_attention, attention(12, 4096, 64, dtype=torch.float)),
}


# Each takes FP32 pictures of any size.
OF_PICTURES: dict[str, Callable[[Tensor], Tensor]] = {
    "arctangent": torch.atan,
    "argmax of channels": lambda x: x.argmax(1),
    "argmax of rows": lambda x: x.argmax(3),
    "average pool 3x3": lambda x: F.avg_pool2d(x, 3, 1, 1),
    "cast to half": lambda x: x.half(),
    "concatenation of rows": lambda x: torch.cat([x, x], 3),
    "cumsum of channels": lambda x: x.cumsum(1),
    "cumsum of columns": lambda x: x.cumsum(2),
    "cumsum of rows": lambda x: x.cumsum(3),
    "flip": lambda x: x.flip(3),
    "gather along rows": lambda x: x.gather(3, (x.sigmoid() * 50).long()),
    "gelu": F.gelu,
    "global pool": lambda x: x.mean((2, 3)),
    "instance norm": lambda x: F.instance_norm(x),
    "log softmax of rows": lambda x: x.log_softmax(3),
    "logsumexp of channels": lambda x: x.logsumexp(1),
    "max pool 2x2": lambda x: F.max_pool2d(x, 2),
    "max pool 13x13": lambda x: F.max_pool2d(x, 13, 1, 6),
    "maximum of all": lambda x: x.max(),
    "normalisation of channels": lambda x: F.normalize(x, dim=1),
    "pad by reflection": lambda x: F.pad(x, [3] * 4, "reflect"),
    "pad with zeros": lambda x: F.pad(x, [1] * 4),
    "pixel unshuffle": lambda x: F.pixel_unshuffle(x, 2),
    "power": lambda x: x.abs() ** 2.2,
    "product of planes": lambda x: x @ x,
    "repeat": lambda x: x.repeat(1, 1, 2, 2),
    "resize, bilinear down": lambda x: F.interpolate(x, scale_factor=0.5, mode="bilinear"),
    "resize, bilinear up": lambda x: F.interpolate(x, scale_factor=2.0, mode="bilinear"),
    "resize, nearest up": lambda x: F.interpolate(x, scale_factor=2.0),
    "roll": lambda x: x.roll((3, 3), (2, 3)),
    "scatter add along rows": lambda x: x.scatter_add(3, (x.sigmoid() * 50).long(), x),
    "slice by steps": lambda x: x[:, :, ::2, 1::2].contiguous(),
    "softmax of channels": lambda x: x.softmax(1),
    "sort of rows": lambda x: x.sort(3).values,
    "sum of all": lambda x: x.sum(),
    "to channels last": lambda x: x.permute(0, 2, 3, 1).contiguous(),
    "topk of channels": lambda x: x.topk(2, 1).values,
    "topk of rows": lambda x: x.topk(5, 3).values,
    "triangle": torch.tril,
    "unfold": lambda x: F.unfold(x, 3, stride=2),
    "variance of rows": lambda x: x.var(3),
    "where": lambda x: torch.where(x > 0, x, x * 0.1),
}


def pictures(shape: tuple[int, ...]) -> list[Tensor]:
    return [torch.randn(shape)]


SWEEP: Operators = {
    f"{name}, {'x'.join(map(str, shape))}": (function, functools.partial(pictures, shape))
    for name, function in OF_PICTURES.items()
    for shape in [(8, 3, 512, 512), (8, 256, 56, 56)]
} | {
    "lstm 512 units in fp32": (recurrent(nn.LSTM(512, 512)), lambda: [torch.randn(100, 16, 512)]),
    "gru 256 units in fp32": (recurrent(nn.GRU(256, 256)), lambda: [torch.randn(200, 1, 256)]),
    "rnn 256 units": (recurrent(nn.RNN(256, 256).half()), lambda: [half(100, 16, 256)]),
}
