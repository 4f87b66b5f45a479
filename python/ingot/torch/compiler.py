"""From the graphs that torch.compile captures to graphs that call engines."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch._inductor import config as inductor_config
from torch.fx import GraphModule

from ingot.error import Error
from ingot.options import Options, to_native
from ingot.torch.attention import keep_masked_attention_whole
from ingot.torch.cutting import with_engines
from ingot.torch.operators import decompositions

# PyTorch's tensors decide these.
_NOT_OPTIONS = ("device", "shapes", "input_formats", "output_formats", "keep_fp32", "calibration")


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """What `torch.compile(backend="ingot")` calls. `options` are those of `ingot.build`, and `freezing`.

    With `freezing`, or PyTorch's own setting of that name, the caller promises that the weights stay as they
    are, and engines keep a packed copy. Otherwise every call reads the module's own.
    The mode "max-autotune" tries every kernel, and other modes change nothing.
    """
    chosen: Options = {"effort": 3} if mode and mode.startswith("max-autotune") else {}
    given = dict(options or {})
    is_frozen = given.pop("freezing", inductor_config.freezing)
    if not isinstance(is_frozen, bool):
        raise Error(f"freezing is {is_frozen!r}; give True or False")
    chosen.update(cast(Options, given))
    to_native(chosen)  # So that a wrong one fails now.
    if wrong := [name for name in _NOT_OPTIONS if name in chosen]:
        raise Error(f"'{wrong[0]}' is not an option within torch.compile")

    wants_gradient = [
        isinstance(value := getattr(output, "meta", {}).get("example_value"), torch.Tensor)
        and value.requires_grad
        for output in module.graph.output_node().args[0]
    ]
    keep_masked_attention_whole(module)
    compiler = functools.partial(_compile_aten, options=chosen, is_frozen=is_frozen)
    with torch.no_grad():
        compiled: Callable[..., Any] = aot_autograd(fw_compiler=compiler, decompositions=decompositions())(
            module, example_inputs
        )
    if not any(wants_gradient):
        return compiled

    def run(*inputs: Any) -> list[Any]:
        anchor = torch.empty(0, requires_grad=True)
        return [
            _NoBackward.apply(anchor, [output]) if wanted else output
            for output, wanted in zip(compiled(*inputs), wants_gradient, strict=True)
        ]

    return run


def _compile_aten(module: GraphModule, _: Sequence[Any], options: Options, is_frozen: bool) -> Any:
    metadata = TracingContext.get().fw_metadata
    placeholders = module.graph.find_nodes(op="placeholder")
    weights = {
        placeholders[i] for i in metadata.static_input_indices if not metadata.input_info[i].mutates_data
    }
    return make_boxed_func(with_engines(module, weights if is_frozen else set(), options).forward)


class _NoBackward(torch.autograd.Function):  # type: ignore[misc]
    """Makes training fail, where it would otherwise miss gradients in silence."""

    @staticmethod
    def forward(context: Any, anchor: torch.Tensor, output: list[torch.Tensor]) -> torch.Tensor:
        return output[0].detach()

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> None:
        raise Error("Ingot computes no gradients; train with another backend", "unsupported")
