"""PyTorch on one GPU: the reference results, and the time of torch.compile under CUDA graphs in FP16.

Rows compile side by side, one process each. They take turns on the GPU for all tuning and timing.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from bench.models import networks, suite, wide
from bench.models.suite import Row


def channels_last_in(dtype: torch.dtype, value: Any) -> Any:
    """A model or an input, as PyTorch runs it fastest on the tensor cores."""
    if isinstance(value, torch.nn.Module):
        for parameter in value.to(dtype).parameters():
            parameter.data = channels_last_in(dtype, parameter.data)
        return value
    value = value.to(dtype) if value.is_floating_point() else value
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return value.contiguous(memory_format=formats.get(value.dim(), torch.contiguous_format))


in_fp16 = partial(channels_last_in, torch.half)


@torch.no_grad()
def prepare(name: str, references: dict[Row, Path], folder: Path) -> None:
    """Exports a model, and saves each row's FP32 result with the error of PyTorch's own FP16."""
    torch.backends.cudnn.allow_tf32 = False
    model = networks.build(name)
    if not (folder / f"{name}.onnx").exists():
        networks.export(name, model, folder)
    model = model.cuda()
    inputs = {row: torch.from_numpy(row.sample()).cuda() for row in references}
    exact = {row: model(x).cpu().numpy() for row, x in inputs.items()}
    model = in_fp16(model)
    for row, path in references.items():
        error = suite.relative_error(model(in_fp16(inputs[row])).cpu().numpy(), exact[row])
        np.savez(path, exact=exact[row], error=error)


def wide_example(name: str) -> wide.Example:
    torch.manual_seed(0)
    model, inputs = wide.NETWORKS[name]()
    return model.eval(), inputs


@torch.no_grad()
def export_example(example: wide.Example, path: Path) -> dict[str, NDArray[Any]]:
    """Gives its inputs by name."""
    model, inputs = example
    names = [f"input{i}" for i in range(len(inputs))]
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(model, inputs, path, input_names=names, dynamo=True, opset_version=18, verbose=False)
    return {key: x.numpy() for key, x in zip(names, inputs, strict=True)}


def export_wide(name: str, path: Path) -> dict[str, NDArray[Any]]:
    return export_example(wide_example(name), path)


@torch.no_grad()
def prepare_wide(name: str, path: Path) -> None:
    """Exports a network of the wide suite, and saves beside it what `prepare` does, and the inputs."""
    torch.backends.cudnn.allow_tf32 = False
    model, inputs = wide_example(name)
    arrays = export_example((model, inputs), path)
    on_gpu = [x.cuda() for x in inputs]
    exact = model.cuda()(*on_gpu).cpu().numpy()
    error = suite.relative_error(in_fp16(model)(*map(in_fp16, on_gpu)).cpu().numpy(), exact)
    np.savez(path.with_suffix(".npz"), exact=exact, error=error, **arrays)


def median_ms(step: Callable[[], object]) -> float:
    times = []
    for _ in range(70):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        step()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return float(statistics.median(times[20:]))


def capture(model: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> Callable[[], None]:
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            model(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(*inputs)
    return graph.replay


def drop_attention_masks() -> None:
    """While traced, transformers builds a mask that hides nothing, and so loses flash attention."""
    from transformers import masking_utils

    masking_utils._ignore_causal_mask_sdpa = lambda *_, **__: True
    masking_utils._ignore_bidirectional_mask_sdpa = lambda *_, **__: True
    masking_utils.find_packed_sequence_indices = lambda *_: None


def tune_in_turn(turn: Any) -> None:
    from torch._inductor.runtime.benchmarking import benchmarker

    time_kernel = benchmarker.benchmark_gpu

    def alone(*args: Any, **options: Any) -> Any:
        with turn:
            return time_kernel(*args, **options)

    benchmarker.benchmark_gpu = alone


def time_peer(row: Row, *how: Any) -> float:
    return time_model(lambda: (networks.build(row.model), (torch.from_numpy(row.sample()),)), *how)


def time_wide(name: str, *how: Any) -> float:
    return time_model(lambda: wide_example(name), *how)


@torch.no_grad()
def time_model(
    make: Callable[[], wide.Example], precision: str, compiles: bool, all_compiled: Any, turn: Any
) -> float:
    """`all_compiled` is a barrier for all the rows, and `turn` their lock on the GPU."""
    try:
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision != "fp32"
        torch._inductor.config.freezing = True
        drop_attention_masks()
        tune_in_turn(turn)
        model, given = make()
        # In FP32, cuDNN is faster with the channels first.
        dtype = torch.half if precision == "fp16" else torch.float
        convert = (lambda value: value) if precision == "fp32" else partial(channels_last_in, dtype)
        model, inputs = convert(model.cuda()), [convert(x.cuda()) for x in given]
        with turn:
            model(*inputs)  # cuDNN times its algorithms here.
            torch.cuda.synchronize()
        compiled = torch.compile(model, dynamic=False) if compiles else model
        compiled(*inputs)
        torch.cuda.synchronize()
    finally:
        all_compiled.wait()
    try:
        with turn:
            return median_ms(capture(compiled, *inputs))
    finally:
        all_compiled.wait()  # A process that exits disturbs the GPU.


def time_copies(x: NDArray[Any], y: NDArray[Any]) -> float:
    """The seconds of a copy to the GPU and of one back, for ordinary arrays like these."""
    hosts = [torch.from_numpy(array.copy()) for array in (x, y)]
    devices = [host.cuda() for host in hosts]
    times = []
    for _ in range(300):
        start = time.perf_counter()
        devices[0].copy_(hosts[0], non_blocking=True)
        hosts[1].copy_(devices[1])
        times.append(time.perf_counter() - start)
    return statistics.median(times)
