from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from ingot import _tensorrt
from ingot.error import Error
from ingot.tensorrt import enums, layers
from ingot.tensorrt.basics import Dims, WeightsLike, as_weights
from ingot.tensorrt.enums import DataType, LayerType
from ingot.tensorrt.generation import MAJOR
from ingot.tensorrt.layer import ILayer, ITensor, encode
from ingot.tensorrt.plugin_types import IPluginV2, IPluginV3
from ingot.tensorrt.plugins import native_plugin
from ingot.tensorrt.reporting import Reporter

_Layer = TypeVar("_Layer", bound=ILayer)
Sizes = Sequence[int]


class INetworkDefinition(Reporter):
    def __init__(self, builder: Reporter, flags: int) -> None:
        super().__init__(builder)
        self.builder, self.flags = builder, flags
        self._native = _tensorrt.Definition(MAJOR, flags)
        self._tensors: dict[_tensorrt.Tensor, ITensor] = {}
        self._layers: dict[_tensorrt.Layer, ILayer] = {}

    @property
    def name(self) -> str:
        return self._native.name

    @name.setter
    def name(self, name: str) -> None:
        self._native.name = name

    @property
    def has_implicit_batch_dimension(self) -> bool:
        return self._native.has_implicit_batch

    @property
    def num_inputs(self) -> int:
        return len(self._native.inputs())

    @property
    def num_outputs(self) -> int:
        return len(self._native.outputs())

    @property
    def num_layers(self) -> int:
        return self._native.layer_count()

    def get_flag(self, flag: enums.NetworkDefinitionCreationFlag) -> bool:
        return bool(self.flags >> int(flag) & 1)

    def get_input(self, index: int) -> ITensor:
        return self._tensor(self._native.inputs()[index])

    def get_output(self, index: int) -> ITensor:
        return self._tensor(self._native.outputs()[index])

    def get_layer(self, index: int) -> ILayer:
        """A node of a parsed model is a plain ILayer."""
        native = self._native.layer(range(self.num_layers)[index])
        return self._layers.setdefault(native, ILayer(self, native))

    __getitem__ = get_layer

    def __len__(self) -> int:
        return self.num_layers

    def __bool__(self) -> bool:
        return True

    def add_input(self, name: str, dtype: DataType, shape: Sizes) -> ITensor:
        return self._attempt(
            lambda: self._tensor(self._native.add_input(name, int(dtype), list(Dims(shape))))
        )

    def mark_output(self, tensor: ITensor) -> None:
        self._succeeds(self._native.mark_output, tensor._native)

    def unmark_output(self, tensor: ITensor) -> None:
        self._native.unmark_output(tensor._native)

    def set_weights_name(self, weights: WeightsLike, name: str) -> bool:
        return self._succeeds(self._native.name_weights, as_weights(weights)._address, name)

    def add_activation(self, input: ITensor, type: enums.ActivationType) -> layers.IActivationLayer:
        return self._add(layers.IActivationLayer, LayerType.ACTIVATION, [input], kind=type)

    def add_cast(self, input: ITensor, to_type: DataType) -> layers.ICastLayer:
        return self._add(layers.ICastLayer, LayerType.CAST, [input], to_type=to_type)

    def add_concatenation(self, inputs: Sequence[ITensor]) -> layers.IConcatenationLayer:
        return self._add(layers.IConcatenationLayer, LayerType.CONCATENATION, inputs)

    def add_constant(self, shape: Sizes, weights: WeightsLike = None) -> layers.IConstantLayer:
        return self._add(layers.IConstantLayer, LayerType.CONSTANT, [], {"constant": weights}, shape=shape)

    def add_convolution_nd(
        self,
        input: ITensor,
        num_output_maps: int,
        kernel_shape: Sizes,
        kernel: WeightsLike = None,
        bias: WeightsLike = None,
    ) -> layers.IConvolutionLayer:
        return self._add(
            layers.IConvolutionLayer,
            LayerType.CONVOLUTION,
            [input],
            {"kernel": kernel, "bias": bias},
            maps=num_output_maps,
            window=kernel_shape,
        )

    add_convolution = add_convolution_nd

    def add_deconvolution_nd(
        self,
        input: ITensor,
        num_output_maps: int,
        kernel_shape: Sizes,
        kernel: WeightsLike = None,
        bias: WeightsLike = None,
    ) -> layers.IDeconvolutionLayer:
        return self._add(
            layers.IDeconvolutionLayer,
            LayerType.DECONVOLUTION,
            [input],
            {"kernel": kernel, "bias": bias},
            maps=num_output_maps,
            window=kernel_shape,
        )

    add_deconvolution = add_deconvolution_nd

    def add_dequantize(
        self, input: ITensor, scale: ITensor, output_type: DataType | None = None
    ) -> layers.IDequantizeLayer:
        return self._add(layers.IDequantizeLayer, LayerType.DEQUANTIZE, [input, scale], to_type=output_type)

    def add_quantize(
        self, input: ITensor, scale: ITensor, output_type: DataType | None = None
    ) -> layers.IQuantizeLayer:
        return self._add(layers.IQuantizeLayer, LayerType.QUANTIZE, [input, scale], to_type=output_type)

    def add_einsum(self, inputs: Sequence[ITensor], equation: str) -> layers.IEinsumLayer:
        return self._add(layers.IEinsumLayer, LayerType.EINSUM, inputs, equation=equation.encode())

    def add_elementwise(
        self, input1: ITensor, input2: ITensor, op: enums.ElementWiseOperation
    ) -> layers.IElementWiseLayer:
        return self._add(layers.IElementWiseLayer, LayerType.ELEMENTWISE, [input1, input2], kind=op)

    def add_fill(
        self, shape: Sizes, op: enums.FillOperation, output_type: DataType | None = None
    ) -> layers.IFillLayer:
        return self._add(layers.IFillLayer, LayerType.FILL, [], shape=shape, kind=op, to_type=output_type)

    def add_fully_connected(
        self, input: ITensor, num_outputs: int, kernel: WeightsLike = None, bias: WeightsLike = None
    ) -> layers.IFullyConnectedLayer:
        return self._add(
            layers.IFullyConnectedLayer,
            LayerType.FULLY_CONNECTED,
            [input],
            {"kernel": kernel, "bias": bias},
            maps=num_outputs,
        )

    def add_gather(self, input: ITensor, indices: ITensor, axis: int) -> layers.IGatherLayer:
        return self._add(layers.IGatherLayer, LayerType.GATHER, [input, indices], axis=axis)

    def add_gather_v2(self, input: ITensor, indices: ITensor, mode: enums.GatherMode) -> layers.IGatherLayer:
        return self._add(layers.IGatherLayer, LayerType.GATHER, [input, indices], mode=mode)

    def add_grid_sample(self, input: ITensor, grid: ITensor) -> layers.IGridSampleLayer:
        return self._add(layers.IGridSampleLayer, LayerType.GRID_SAMPLE, [input, grid])

    def add_identity(self, input: ITensor) -> layers.IIdentityLayer:
        return self._add(layers.IIdentityLayer, LayerType.IDENTITY, [input])

    def add_lrn(self, input: ITensor, window: int, alpha: float, beta: float, k: float) -> layers.ILRNLayer:
        return self._add(layers.ILRNLayer, LayerType.LRN, [input], size=window, alpha=alpha, beta=beta, k=k)

    def add_matrix_multiply(
        self, input0: ITensor, op0: enums.MatrixOperation, input1: ITensor, op1: enums.MatrixOperation
    ) -> layers.IMatrixMultiplyLayer:
        return self._add(
            layers.IMatrixMultiplyLayer, LayerType.MATRIX_MULTIPLY, [input0, input1], first=op0, second=op1
        )

    def add_non_zero(self, input: ITensor) -> layers.INonZeroLayer:
        return self._add(layers.INonZeroLayer, LayerType.NON_ZERO, [input])

    def add_normalization(
        self, input: ITensor, scale: ITensor, bias: ITensor, axesMask: int
    ) -> layers.INormalizationLayer:
        return self._add(
            layers.INormalizationLayer, LayerType.NORMALIZATION, [input, scale, bias], axes=axesMask
        )

    add_normalization_v2 = add_normalization

    def add_one_hot(
        self, indices: ITensor, values: ITensor, depth: ITensor, axis: int
    ) -> layers.IOneHotLayer:
        return self._add(layers.IOneHotLayer, LayerType.ONE_HOT, [indices, values, depth], axis=axis)

    def add_padding_nd(self, input: ITensor, pre_padding: Sizes, post_padding: Sizes) -> layers.IPaddingLayer:
        return self._add(
            layers.IPaddingLayer,
            LayerType.PADDING,
            [input],
            pre_padding=pre_padding,
            post_padding=post_padding,
        )

    add_padding = add_padding_nd

    def add_parametric_relu(self, input: ITensor, slopes: ITensor) -> layers.IParametricReLULayer:
        return self._add(layers.IParametricReLULayer, LayerType.PARAMETRIC_RELU, [input, slopes])

    def add_pooling_nd(
        self, input: ITensor, type: enums.PoolingType, window_size: Sizes
    ) -> layers.IPoolingLayer:
        return self._add(layers.IPoolingLayer, LayerType.POOLING, [input], kind=type, window=window_size)

    add_pooling = add_pooling_nd

    def add_reduce(
        self, input: ITensor, op: enums.ReduceOperation, axes: int, keep_dims: bool
    ) -> layers.IReduceLayer:
        return self._add(
            layers.IReduceLayer, LayerType.REDUCE, [input], kind=op, axes=axes, keep_dims=keep_dims
        )

    def add_resize(self, input: ITensor) -> layers.IResizeLayer:
        return self._add(layers.IResizeLayer, LayerType.RESIZE, [input])

    def add_scale_nd(
        self,
        input: ITensor,
        mode: enums.ScaleMode,
        shift: WeightsLike = None,
        scale: WeightsLike = None,
        power: WeightsLike = None,
        channel_axis: int | None = None,
    ) -> layers.IScaleLayer:
        return self._add(
            layers.IScaleLayer,
            LayerType.SCALE,
            [input],
            {"shift": shift, "scale": scale, "power": power},
            mode=mode,
            axis=channel_axis,
        )

    add_scale = add_scale_nd

    def add_scatter(
        self, data: ITensor, indices: ITensor, updates: ITensor, mode: enums.ScatterMode
    ) -> layers.IScatterLayer:
        return self._add(layers.IScatterLayer, LayerType.SCATTER, [data, indices, updates], mode=mode)

    def add_select(self, condition: ITensor, then_input: ITensor, else_input: ITensor) -> layers.ISelectLayer:
        return self._add(layers.ISelectLayer, LayerType.SELECT, [condition, then_input, else_input])

    def add_shape(self, input: ITensor) -> layers.IShapeLayer:
        return self._add(layers.IShapeLayer, LayerType.SHAPE, [input])

    def add_shuffle(self, input: ITensor) -> layers.IShuffleLayer:
        return self._add(layers.IShuffleLayer, LayerType.SHUFFLE, [input])

    def add_slice(self, input: ITensor, start: Sizes, shape: Sizes, stride: Sizes) -> layers.ISliceLayer:
        return self._add(layers.ISliceLayer, LayerType.SLICE, [input], start=start, size=shape, stride=stride)

    def add_softmax(self, input: ITensor) -> layers.ISoftMaxLayer:
        return self._add(layers.ISoftMaxLayer, LayerType.SOFTMAX, [input])

    def add_squeeze(self, input: ITensor, axes: ITensor) -> layers.ISqueezeLayer:
        return self._add(layers.ISqueezeLayer, LayerType.SQUEEZE, [input, axes])

    def add_topk(self, input: ITensor, op: enums.TopKOperation, k: int, axes: int) -> layers.ITopKLayer:
        return self._add(layers.ITopKLayer, LayerType.TOPK, [input], kind=op, k=k, axes=axes)

    def add_unary(self, input: ITensor, op: enums.UnaryOperation) -> layers.IUnaryLayer:
        return self._add(layers.IUnaryLayer, LayerType.UNARY, [input], kind=op)

    def add_unsqueeze(self, input: ITensor, axes: ITensor) -> layers.IUnsqueezeLayer:
        return self._add(layers.IUnsqueezeLayer, LayerType.UNSQUEEZE, [input, axes])

    def add_cumulative(
        self, input: ITensor, axis: ITensor, op: enums.CumulativeOperation, exclusive: bool, reverse: bool
    ) -> layers.ICumulativeLayer:
        return self._add(
            layers.ICumulativeLayer, LayerType.CUMULATIVE, [input, axis], exclusive=exclusive, reverse=reverse
        )

    def add_if_conditional(self) -> IIfConditional:
        return IIfConditional(self)

    def add_loop(self) -> ILoop:
        return ILoop(self)

    def add_plugin_v2(
        self, inputs: Sequence[ITensor], plugin: IPluginV2 | IPluginV3
    ) -> layers.IPluginV2Layer:
        return self._add_plugin(layers.IPluginV2Layer, LayerType.PLUGIN_V2, inputs, plugin)

    def add_plugin_v3(
        self, inputs: Sequence[ITensor], shape_inputs: Sequence[ITensor], plugin: IPluginV2 | IPluginV3
    ) -> layers.IPluginV3Layer:
        if shape_inputs:
            raise Error("Ingot cannot run a plugin that has shape inputs", "unsupported")
        return self._add_plugin(layers.IPluginV3Layer, LayerType.PLUGIN_V3, inputs, plugin)

    def _tensor(self, native: _tensorrt.Tensor) -> ITensor:
        return self._tensors.setdefault(native, ITensor(self, native))

    def _keep(self, cls: type[_Layer], native: _tensorrt.Layer) -> _Layer:
        layer = self._layers[native] = cls(self, native)
        return layer

    def _add_plugin(
        self,
        cls: type[_Layer],
        layer_type: LayerType,
        inputs: Sequence[ITensor],
        plugin: IPluginV2 | IPluginV3,
    ) -> _Layer:
        tensors = [tensor._native for tensor in inputs]
        return self._attempt(
            lambda: self._keep(cls, self._native.add_plugin(int(layer_type), tensors, native_plugin(plugin)))
        )

    def _add(
        self,
        cls: type[_Layer],
        layer_type: LayerType,
        inputs: Sequence[ITensor],
        roles: Mapping[str, WeightsLike] | None = None,
        **settings: Any,
    ) -> _Layer:
        def add() -> _Layer:
            encoded = {key: encode(value) for key, value in settings.items() if value is not None}
            tensors = [tensor._native for tensor in inputs]
            layer = self._keep(cls, self._native.add_layer(int(layer_type), tensors, encoded))
            for role, weights in (roles or {}).items():
                layer._set_weights(role, weights)
            return layer

        return self._attempt(add)


class _Region:
    """A conditional or a loop. Its layers share a number."""

    def __init__(self, network: INetworkDefinition) -> None:
        self._network, self._number = network, network._native.add_region()
        self.name = ""


class IIfConditional(_Region):
    def set_condition(self, condition: ITensor) -> ILayer:
        return self._network._add(ILayer, LayerType.CONDITION, [condition], region=self._number)

    def add_input(self, input: ITensor) -> ILayer:
        return self._network._add(ILayer, LayerType.CONDITIONAL_INPUT, [input], region=self._number)

    def add_output(self, true_subgraph_output: ITensor, false_subgraph_output: ITensor) -> ILayer:
        branches = [true_subgraph_output, false_subgraph_output]
        return self._network._add(ILayer, LayerType.CONDITIONAL_OUTPUT, branches, region=self._number)


class ILoop(_Region):
    def add_trip_limit(self, tensor: ITensor, kind: enums.TripLimit) -> layers.ITripLimitLayer:
        return self._network._add(
            layers.ITripLimitLayer, LayerType.TRIP_LIMIT, [tensor], region=self._number, kind=kind
        )

    def add_recurrence(self, initial_value: ITensor) -> layers.IRecurrenceLayer:
        return self._network._add(
            layers.IRecurrenceLayer, LayerType.RECURRENCE, [initial_value], region=self._number
        )

    def add_iterator(self, tensor: ITensor, axis: int = 0, reverse: bool = False) -> layers.IIteratorLayer:
        return self._network._add(
            layers.IIteratorLayer,
            LayerType.ITERATOR,
            [tensor],
            region=self._number,
            axis=axis,
            reverse=reverse,
        )

    def add_loop_output(
        self, tensor: ITensor, kind: enums.LoopOutput, axis: int = 0
    ) -> layers.ILoopOutputLayer:
        return self._network._add(
            layers.ILoopOutputLayer,
            LayerType.LOOP_OUTPUT,
            [tensor],
            region=self._number,
            kind=kind,
            axis=axis,
        )
