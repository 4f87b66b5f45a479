"""What some layers have beyond plain settings. layers.py derives from these."""

from __future__ import annotations

from typing import Any

from ingot import _tensorrt
from ingot.tensorrt.basics import Sizes, WeightsLike
from ingot.tensorrt.enums import DataType, MoEActType, ResizeCoordinateTransformation, RNNGateType
from ingot.tensorrt.layer import ILayer, ITensor, sizes


class IIfConditionalBoundaryLayer(ILayer):
    __slots__ = ()

    @property
    def conditional(self) -> Any:
        return self._owner


class ILoopBoundaryLayer(ILayer):
    __slots__ = ()

    @property
    def loop(self) -> Any:
        return self._owner


class _PluginLayer(ILayer):
    __slots__ = ()

    @property
    def plugin(self) -> Any:
        return self._owner


class IPluginV2Layer(_PluginLayer):
    __slots__ = ()


class IPluginV3Layer(_PluginLayer):
    __slots__ = ()


class FillBase(ILayer):
    __slots__ = ()

    def is_alpha_beta_int64(self) -> bool:
        return self.get_output_type(0) is DataType.INT64


class MatrixMultiplyBase(ILayer):
    """Only C++ has more than its settings."""

    __slots__ = ()


class MoEBase(ILayer):
    __slots__ = ()

    def set_gated_weights(
        self,
        fc_gate_weights: ITensor,
        fc_up_weights: ITensor,
        fc_down_weights: ITensor,
        activation_type: MoEActType,
    ) -> None:
        for index, tensor in enumerate((fc_gate_weights, fc_up_weights, fc_down_weights), 3):
            self.set_input(index, tensor)
        self._set("activation", activation_type)

    def set_gated_biases(
        self, fc_gate_biases: ITensor, fc_up_biases: ITensor, fc_down_biases: ITensor
    ) -> None:
        for index, tensor in enumerate((fc_gate_biases, fc_up_biases, fc_down_biases), 6):
            self.set_input(index, tensor)

    def set_quantization_static(self, fc_down_activation_scale: ITensor, data_type: DataType) -> None:
        self.set_input(9, fc_down_activation_scale)
        self._set("quantize_to_type", data_type)

    def set_quantization_dynamic_dbl_q(
        self,
        fc_down_activation_dbl_q_scale: ITensor,
        data_type: DataType,
        block_shape: Sizes,
        dyn_q_output_scale_type: DataType,
    ) -> None:
        self.set_quantization_static(fc_down_activation_dbl_q_scale, data_type)
        self._set("block_shape", block_shape)
        self._set("scale_type", dyn_q_output_scale_type)

    def set_swiglu_params(self, limit: float, alpha: float, beta: float) -> None:
        for name, value in ("limit", limit), ("alpha", alpha), ("beta", beta):
            self._set(f"swiglu_{name}", value)


class PaddedLayer(ILayer):
    __slots__ = ()
    padding = padding_nd = sizes("pre_padding", "post_padding")


class ResizeBase(ILayer):
    __slots__ = ()

    @property
    def align_corners(self) -> bool:
        return self._native.get("coordinates") == [int(ResizeCoordinateTransformation.ALIGN_CORNERS)]

    @align_corners.setter
    def align_corners(self, aligns: bool) -> None:
        choices = ResizeCoordinateTransformation
        self._set("coordinates", choices.ALIGN_CORNERS if aligns else choices.ASYMMETRIC)


class RNNBase(ILayer):
    __slots__ = ()

    def set_weights_for_gate(
        self, layer_index: int, gate: RNNGateType, is_w: bool, weights: WeightsLike
    ) -> None:
        self._set_weights(_tensorrt.gate_role(layer_index, int(gate), is_w, False), weights)

    def get_weights_for_gate(self, layer_index: int, gate: RNNGateType, is_w: bool) -> Any:
        return self._get_weights(_tensorrt.gate_role(layer_index, int(gate), is_w, False))

    def set_bias_for_gate(self, layer_index: int, gate: RNNGateType, is_w: bool, bias: WeightsLike) -> None:
        self._set_weights(_tensorrt.gate_role(layer_index, int(gate), is_w, True), bias)

    def get_bias_for_gate(self, layer_index: int, gate: RNNGateType, is_w: bool) -> Any:
        return self._get_weights(_tensorrt.gate_role(layer_index, int(gate), is_w, True))
