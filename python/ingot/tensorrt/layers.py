# Written by compat/nvinfer/spec/generate.py. Change the tables there, and run it again.

from __future__ import annotations

from collections.abc import Sequence

from ingot.tensorrt import enums, layer_bases
from ingot.tensorrt.basics import Sizes, WeightsLike
from ingot.tensorrt.layer import ILayer, ITensor, LayerOwner, Operand, Role, real, reals, sizes, text, whole

__all__ = [
    "IActivationLayer",
    "IAssertionLayer",
    "IAttention",
    "ICastLayer",
    "IConcatenationLayer",
    "IConditionLayer",
    "IConstantLayer",
    "IConvolutionLayer",
    "ICumulativeLayer",
    "IDeconvolutionLayer",
    "IDequantizeLayer",
    "IDynamicQuantizeLayer",
    "IEinsumLayer",
    "IElementWiseLayer",
    "IFillLayer",
    "IFullyConnectedLayer",
    "IGatherLayer",
    "IGridSampleLayer",
    "IIdentityLayer",
    "IIfConditionalInputLayer",
    "IIfConditionalOutputLayer",
    "IIteratorLayer",
    "IKVCacheUpdateLayer",
    "ILRNLayer",
    "ILoopOutputLayer",
    "IMatrixMultiplyLayer",
    "IMoELayer",
    "INMSLayer",
    "INonZeroLayer",
    "INormalizationLayer",
    "IOneHotLayer",
    "IPaddingLayer",
    "IParametricReLULayer",
    "IPoolingLayer",
    "IQuantizeLayer",
    "IRNNv2Layer",
    "IRaggedSoftMaxLayer",
    "IRecurrenceLayer",
    "IReduceLayer",
    "IResizeLayer",
    "IReverseSequenceLayer",
    "IRotaryEmbeddingLayer",
    "IScaleLayer",
    "IScatterLayer",
    "ISelectLayer",
    "IShapeLayer",
    "IShuffleLayer",
    "ISliceLayer",
    "ISoftMaxLayer",
    "ISqueezeLayer",
    "ITopKLayer",
    "ITripLimitLayer",
    "IUnaryLayer",
    "IUnsqueezeLayer",
]


class IActivationLayer(ILayer):
    __slots__ = ()
    alpha = real("alpha")
    beta = real("beta")


class IAssertionLayer(ILayer):
    __slots__ = ()
    message = text("message")


class IAttention(ILayer):
    __slots__ = ()
    norm_op = whole(enums.AttentionNormalizationOp, "kind")
    causal = whole(bool, "causal")
    causal_kind = whole(enums.CausalMaskKind, "causal")
    decomposable = whole(bool, "decomposable")
    mask = Operand(3)
    normalization_quantize_scale = Operand(4)
    normalization_quantize_to_type = whole(enums.DataType, "quantize_to_type")
    query_form = whole(enums.AttentionIOForm, "query_form")
    key_value_form = whole(enums.AttentionIOForm, "key_value_form")
    query_lengths = Operand(5)
    key_value_lengths = Operand(6)


class ICastLayer(ILayer):
    __slots__ = ()
    to_type = whole(enums.DataType, "to_type")


class IConcatenationLayer(ILayer):
    __slots__ = ()
    axis = whole(int, "axis")


class IConditionLayer(layer_bases.IIfConditionalBoundaryLayer):
    __slots__ = ()


class IConstantLayer(ILayer):
    __slots__ = ()
    shape = sizes("shape")
    weights = Role("constant")


class IConvolutionLayer(layer_bases.PaddedLayer):
    __slots__ = ()
    stride = stride_nd = sizes("stride")
    pre_padding = sizes("pre_padding")
    post_padding = sizes("post_padding")
    padding_mode = whole(enums.PaddingMode, "padding_mode")
    kernel = Role("kernel")
    bias = Role("bias")
    kernel_size = kernel_size_nd = sizes("window")
    dilation = dilation_nd = sizes("dilation")
    num_output_maps = whole(int, "maps")
    num_groups = whole(int, "groups")


class ICumulativeLayer(ILayer):
    __slots__ = ()
    op = whole(enums.CumulativeOperation, "kind")
    exclusive = whole(bool, "exclusive")
    reverse = whole(bool, "reverse")


class IDeconvolutionLayer(layer_bases.PaddedLayer):
    __slots__ = ()
    stride = stride_nd = sizes("stride")
    pre_padding = sizes("pre_padding")
    post_padding = sizes("post_padding")
    padding_mode = whole(enums.PaddingMode, "padding_mode")
    kernel = Role("kernel")
    bias = Role("bias")
    kernel_size = kernel_size_nd = sizes("window")
    dilation = dilation_nd = sizes("dilation")
    num_output_maps = whole(int, "maps")
    num_groups = whole(int, "groups")


class IDequantizeLayer(ILayer):
    __slots__ = ()
    axis = whole(int, "axis")
    block_shape = sizes("block_shape")
    to_type = whole(enums.DataType, "to_type")


class IDynamicQuantizeLayer(ILayer):
    __slots__ = ()
    axis = whole(int, "axis")
    block_shape = sizes("block_shape")
    to_type = whole(enums.DataType, "to_type")
    block_size = whole(int, "block_size")
    scale_type = whole(enums.DataType, "scale_type")


class IEinsumLayer(ILayer):
    __slots__ = ()
    equation = text("equation")


class IElementWiseLayer(ILayer):
    __slots__ = ()
    op = whole(enums.ElementWiseOperation, "kind")


class IFillLayer(layer_bases.FillBase):
    __slots__ = ()
    shape = sizes("shape")
    operation = whole(enums.FillOperation, "kind")
    alpha = real("alpha")
    beta = real("beta")
    to_type = whole(enums.DataType, "to_type")


class IFullyConnectedLayer(ILayer):
    __slots__ = ()
    num_output_channels = whole(int, "maps")
    kernel = Role("kernel")
    bias = Role("bias")


class IGatherLayer(ILayer):
    __slots__ = ()
    axis = whole(int, "axis")
    num_elementwise_dims = whole(int, "elementwise_dims")
    mode = whole(enums.GatherMode, "mode")


class IGridSampleLayer(ILayer):
    __slots__ = ()
    interpolation_mode = whole(enums.InterpolationMode, "mode")
    align_corners = whole(bool, "align_corners")
    sample_mode = whole(enums.SampleMode, "sample_mode")


class IIdentityLayer(ILayer):
    __slots__ = ()


class IIfConditionalInputLayer(layer_bases.IIfConditionalBoundaryLayer):
    __slots__ = ()


class IIfConditionalOutputLayer(layer_bases.IIfConditionalBoundaryLayer):
    __slots__ = ()


class IIteratorLayer(layer_bases.ILoopBoundaryLayer):
    __slots__ = ()
    axis = whole(int, "axis")
    reverse = whole(bool, "reverse")


class IKVCacheUpdateLayer(ILayer):
    __slots__ = ()
    cache_mode = whole(enums.KVCacheMode, "cache_mode")
    update_form = whole(enums.AttentionIOForm, "update_form")
    update_lengths = Operand(3)


class ILoopOutputLayer(layer_bases.ILoopBoundaryLayer):
    __slots__ = ()
    axis = whole(int, "axis")
    kind = whole(enums.LoopOutput, "kind").read_only()


class ILRNLayer(ILayer):
    __slots__ = ()
    window_size = whole(int, "size")
    alpha = real("alpha")
    beta = real("beta")
    k = real("k")


class IMatrixMultiplyLayer(layer_bases.MatrixMultiplyBase):
    __slots__ = ()
    op0 = whole(enums.MatrixOperation, "first")
    op1 = whole(enums.MatrixOperation, "second")


class IMoELayer(layer_bases.MoEBase):
    __slots__ = ()
    activation_type = whole(enums.MoEActType, "activation")
    quantization_to_type = whole(enums.DataType, "quantize_to_type")
    quantization_block_shape = sizes("block_shape")
    dyn_q_output_scale_type = whole(enums.DataType, "scale_type")
    swiglu_param_limit = real("swiglu_limit")
    swiglu_param_alpha = real("swiglu_alpha")
    swiglu_param_beta = real("swiglu_beta")


class INMSLayer(ILayer):
    __slots__ = ()
    bounding_box_format = whole(enums.BoundingBoxFormat, "box_format")
    topk_box_limit = whole(int, "box_limit")
    indices_type = whole(enums.DataType, "indices_type")


class INonZeroLayer(ILayer):
    __slots__ = ()
    indices_type = whole(enums.DataType, "indices_type")


class INormalizationLayer(ILayer):
    __slots__ = ()
    epsilon = real("epsilon")
    axes = whole(int, "axes")
    num_groups = whole(int, "groups")
    compute_precision = whole(enums.DataType, "compute_precision")


class IOneHotLayer(ILayer):
    __slots__ = ()
    axis = whole(int, "axis")


class IPaddingLayer(ILayer):
    __slots__ = ()
    pre_padding = pre_padding_nd = sizes("pre_padding")
    post_padding = post_padding_nd = sizes("post_padding")


class IParametricReLULayer(ILayer):
    __slots__ = ()


class IPoolingLayer(layer_bases.PaddedLayer):
    __slots__ = ()
    stride = stride_nd = sizes("stride")
    pre_padding = sizes("pre_padding")
    post_padding = sizes("post_padding")
    padding_mode = whole(enums.PaddingMode, "padding_mode")
    window_size = window_size_nd = sizes("window")
    blend_factor = real("blend")
    average_count_excludes_padding = whole(bool, "excludes_padding")


class IQuantizeLayer(ILayer):
    __slots__ = ()
    axis = whole(int, "axis")
    block_shape = sizes("block_shape")
    to_type = whole(enums.DataType, "to_type")


class IRaggedSoftMaxLayer(ILayer):
    __slots__ = ()


class IRecurrenceLayer(layer_bases.ILoopBoundaryLayer):
    __slots__ = ()


class IReduceLayer(ILayer):
    __slots__ = ()
    op = whole(enums.ReduceOperation, "kind")
    axes = whole(int, "axes")
    keep_dims = whole(bool, "keep_dims")


class IResizeLayer(layer_bases.ResizeBase):
    __slots__ = ()
    shape = sizes("shape")
    scales = reals("scales")
    resize_mode = whole(enums.InterpolationMode, "mode")
    coordinate_transformation = whole(enums.ResizeCoordinateTransformation, "coordinates")
    selector_for_single_pixel = whole(enums.ResizeSelector, "selector")
    nearest_rounding = whole(enums.ResizeRoundMode, "rounding")
    cubic_coeff = real("cubic_coeff")
    exclude_outside = whole(bool, "exclude_outside")


class IReverseSequenceLayer(ILayer):
    __slots__ = ()
    batch_axis = whole(int, "batch_axis")
    sequence_axis = whole(int, "sequence_axis")


class IRNNv2Layer(layer_bases.RNNBase):
    __slots__ = ()
    num_layers = whole(int, "layers").read_only()
    hidden_size = whole(int, "hidden_size").read_only()
    max_seq_length = whole(int, "max_length").read_only()
    data_length = whole(int, "data_length").read_only()
    op = whole(enums.RNNOperation, "kind")
    input_mode = whole(enums.RNNInputMode, "input_mode")
    direction = whole(enums.RNNDirection, "direction")
    hidden_state = Operand(1)
    cell_state = Operand(2)
    seq_lengths = Operand(3)


class IRotaryEmbeddingLayer(ILayer):
    __slots__ = ()
    interleaved = whole(bool, "interleaved")
    rotary_embedding_dim = whole(int, "rotary_embedding_dim")


class IScaleLayer(ILayer):
    __slots__ = ()
    mode = whole(enums.ScaleMode, "mode")
    channel_axis = whole(int, "axis")
    shift = Role("shift")
    scale = Role("scale")
    power = Role("power")


class IScatterLayer(ILayer):
    __slots__ = ()
    mode = whole(enums.ScatterMode, "mode")
    axis = whole(int, "axis")


class ISelectLayer(ILayer):
    __slots__ = ()


class IShapeLayer(ILayer):
    __slots__ = ()


class IShuffleLayer(ILayer):
    __slots__ = ()
    first_transpose = sizes("first_transpose")
    reshape_dims = sizes("shape")
    second_transpose = sizes("second_transpose")
    zero_is_placeholder = whole(bool, "zero_is_placeholder")


class ISliceLayer(ILayer):
    __slots__ = ()
    start = sizes("start")
    shape = sizes("size")
    stride = sizes("stride")
    axes = sizes("axes")
    mode = whole(enums.SampleMode, "mode")


class ISoftMaxLayer(ILayer):
    __slots__ = ()
    axes = whole(int, "axes")


class ISqueezeLayer(ILayer):
    __slots__ = ()


class ITopKLayer(ILayer):
    __slots__ = ()
    op = whole(enums.TopKOperation, "kind")
    k = whole(int, "k")
    axes = whole(int, "axes")
    indices_type = whole(enums.DataType, "indices_type")


class ITripLimitLayer(layer_bases.ILoopBoundaryLayer):
    __slots__ = ()
    kind = whole(enums.TripLimit, "kind").read_only()


class IUnaryLayer(ILayer):
    __slots__ = ()
    op = whole(enums.UnaryOperation, "kind")


class IUnsqueezeLayer(ILayer):
    __slots__ = ()


CLASSES: dict[enums.LayerType, type[ILayer]] = {
    enums.LayerType.ACTIVATION: IActivationLayer,
    enums.LayerType.ASSERTION: IAssertionLayer,
    enums.LayerType.ATTENTION_OUTPUT: IAttention,
    enums.LayerType.CAST: ICastLayer,
    enums.LayerType.CONCATENATION: IConcatenationLayer,
    enums.LayerType.CONDITION: IConditionLayer,
    enums.LayerType.CONSTANT: IConstantLayer,
    enums.LayerType.CONVOLUTION: IConvolutionLayer,
    enums.LayerType.CUMULATIVE: ICumulativeLayer,
    enums.LayerType.DECONVOLUTION: IDeconvolutionLayer,
    enums.LayerType.DEQUANTIZE: IDequantizeLayer,
    enums.LayerType.DYNAMIC_QUANTIZE: IDynamicQuantizeLayer,
    enums.LayerType.EINSUM: IEinsumLayer,
    enums.LayerType.ELEMENTWISE: IElementWiseLayer,
    enums.LayerType.FILL: IFillLayer,
    enums.LayerType.FULLY_CONNECTED: IFullyConnectedLayer,
    enums.LayerType.GATHER: IGatherLayer,
    enums.LayerType.GRID_SAMPLE: IGridSampleLayer,
    enums.LayerType.IDENTITY: IIdentityLayer,
    enums.LayerType.CONDITIONAL_INPUT: IIfConditionalInputLayer,
    enums.LayerType.CONDITIONAL_OUTPUT: IIfConditionalOutputLayer,
    enums.LayerType.ITERATOR: IIteratorLayer,
    enums.LayerType.KVCACHE_UPDATE: IKVCacheUpdateLayer,
    enums.LayerType.LOOP_OUTPUT: ILoopOutputLayer,
    enums.LayerType.LRN: ILRNLayer,
    enums.LayerType.MATRIX_MULTIPLY: IMatrixMultiplyLayer,
    enums.LayerType.MOE: IMoELayer,
    enums.LayerType.NMS: INMSLayer,
    enums.LayerType.NON_ZERO: INonZeroLayer,
    enums.LayerType.NORMALIZATION: INormalizationLayer,
    enums.LayerType.ONE_HOT: IOneHotLayer,
    enums.LayerType.PADDING: IPaddingLayer,
    enums.LayerType.PARAMETRIC_RELU: IParametricReLULayer,
    enums.LayerType.POOLING: IPoolingLayer,
    enums.LayerType.QUANTIZE: IQuantizeLayer,
    enums.LayerType.RAGGED_SOFTMAX: IRaggedSoftMaxLayer,
    enums.LayerType.RECURRENCE: IRecurrenceLayer,
    enums.LayerType.REDUCE: IReduceLayer,
    enums.LayerType.RESIZE: IResizeLayer,
    enums.LayerType.REVERSE_SEQUENCE: IReverseSequenceLayer,
    enums.LayerType.RNN_V2: IRNNv2Layer,
    enums.LayerType.ROTARY_EMBEDDING: IRotaryEmbeddingLayer,
    enums.LayerType.SCALE: IScaleLayer,
    enums.LayerType.SCATTER: IScatterLayer,
    enums.LayerType.SELECT: ISelectLayer,
    enums.LayerType.SHAPE: IShapeLayer,
    enums.LayerType.SHUFFLE: IShuffleLayer,
    enums.LayerType.SLICE: ISliceLayer,
    enums.LayerType.SOFTMAX: ISoftMaxLayer,
    enums.LayerType.SQUEEZE: ISqueezeLayer,
    enums.LayerType.TOPK: ITopKLayer,
    enums.LayerType.TRIP_LIMIT: ITripLimitLayer,
    enums.LayerType.UNARY: IUnaryLayer,
    enums.LayerType.UNSQUEEZE: IUnsqueezeLayer,
}


class LayerMakers(LayerOwner):
    __slots__ = ()

    def add_activation(self, input: ITensor, type: enums.ActivationType) -> IActivationLayer:
        return self._add(IActivationLayer, enums.LayerType.ACTIVATION, [input], {"kind": type}, {})

    def add_assertion(self, condition: ITensor, message: str) -> IAssertionLayer:
        return self._add(IAssertionLayer, enums.LayerType.ASSERTION, [condition], {"message": message}, {})

    def add_attention(
        self,
        query: ITensor,
        key: ITensor,
        value: ITensor,
        norm_op: enums.AttentionNormalizationOp,
        causal: bool,
    ) -> IAttention:
        return self._add(
            IAttention,
            enums.LayerType.ATTENTION_OUTPUT,
            [query, key, value],
            {"kind": norm_op, "causal": causal},
            {},
        )

    def add_attention_v2(
        self,
        query: ITensor,
        key: ITensor,
        value: ITensor,
        norm_op: enums.AttentionNormalizationOp,
        causal_kind: enums.CausalMaskKind,
    ) -> IAttention:
        return self._add(
            IAttention,
            enums.LayerType.ATTENTION_OUTPUT,
            [query, key, value],
            {"kind": norm_op, "causal": causal_kind},
            {},
        )

    def add_cast(self, input: ITensor, to_type: enums.DataType) -> ICastLayer:
        return self._add(ICastLayer, enums.LayerType.CAST, [input], {"to_type": to_type}, {})

    def add_concatenation(self, inputs: Sequence[ITensor]) -> IConcatenationLayer:
        return self._add(IConcatenationLayer, enums.LayerType.CONCATENATION, [*inputs], {}, {})

    def add_constant(self, shape: Sizes, weights: WeightsLike = None) -> IConstantLayer:
        return self._add(
            IConstantLayer, enums.LayerType.CONSTANT, [], {"shape": shape}, {"constant": weights}
        )

    def add_convolution_nd(
        self,
        input: ITensor,
        num_output_maps: int,
        kernel_shape: Sizes,
        kernel: WeightsLike = None,
        bias: WeightsLike = None,
    ) -> IConvolutionLayer:
        return self._add(
            IConvolutionLayer,
            enums.LayerType.CONVOLUTION,
            [input],
            {"maps": num_output_maps, "window": kernel_shape},
            {"kernel": kernel, "bias": bias},
        )

    add_convolution = add_convolution_nd

    def add_cumulative(
        self, input: ITensor, axis: ITensor, op: enums.CumulativeOperation, exclusive: bool, reverse: bool
    ) -> ICumulativeLayer:
        return self._add(
            ICumulativeLayer,
            enums.LayerType.CUMULATIVE,
            [input, axis],
            {"kind": op, "exclusive": exclusive, "reverse": reverse},
            {},
        )

    def add_deconvolution_nd(
        self,
        input: ITensor,
        num_output_maps: int,
        kernel_shape: Sizes,
        kernel: WeightsLike = None,
        bias: WeightsLike = None,
    ) -> IDeconvolutionLayer:
        return self._add(
            IDeconvolutionLayer,
            enums.LayerType.DECONVOLUTION,
            [input],
            {"maps": num_output_maps, "window": kernel_shape},
            {"kernel": kernel, "bias": bias},
        )

    add_deconvolution = add_deconvolution_nd

    def add_dequantize(
        self, input: ITensor, scale: ITensor, output_type: enums.DataType | None = None
    ) -> IDequantizeLayer:
        return self._add(
            IDequantizeLayer, enums.LayerType.DEQUANTIZE, [input, scale], {"to_type": output_type}, {}
        )

    def add_dynamic_quantize(
        self,
        input: ITensor,
        axis: int,
        block_size: int,
        output_type: enums.DataType,
        scale_type: enums.DataType,
    ) -> IDynamicQuantizeLayer:
        return self._add(
            IDynamicQuantizeLayer,
            enums.LayerType.DYNAMIC_QUANTIZE,
            [input],
            {"axis": axis, "block_size": block_size, "to_type": output_type, "scale_type": scale_type},
            {},
        )

    def add_dynamic_quantize_v2(
        self, input: ITensor, block_shape: Sizes, output_type: enums.DataType, scale_type: enums.DataType
    ) -> IDynamicQuantizeLayer:
        return self._add(
            IDynamicQuantizeLayer,
            enums.LayerType.DYNAMIC_QUANTIZE,
            [input],
            {"block_shape": block_shape, "to_type": output_type, "scale_type": scale_type},
            {},
        )

    def add_einsum(self, inputs: Sequence[ITensor], equation: str) -> IEinsumLayer:
        return self._add(IEinsumLayer, enums.LayerType.EINSUM, [*inputs], {"equation": equation}, {})

    def add_elementwise(
        self, input1: ITensor, input2: ITensor, op: enums.ElementWiseOperation
    ) -> IElementWiseLayer:
        return self._add(IElementWiseLayer, enums.LayerType.ELEMENTWISE, [input1, input2], {"kind": op}, {})

    def add_fill(
        self, shape: Sizes, op: enums.FillOperation, output_type: enums.DataType | None = None
    ) -> IFillLayer:
        return self._add(
            IFillLayer, enums.LayerType.FILL, [], {"shape": shape, "kind": op, "to_type": output_type}, {}
        )

    def add_fully_connected(
        self, input: ITensor, num_outputs: int, kernel: WeightsLike = None, bias: WeightsLike = None
    ) -> IFullyConnectedLayer:
        return self._add(
            IFullyConnectedLayer,
            enums.LayerType.FULLY_CONNECTED,
            [input],
            {"maps": num_outputs},
            {"kernel": kernel, "bias": bias},
        )

    def add_gather(self, input: ITensor, indices: ITensor, axis: int) -> IGatherLayer:
        return self._add(IGatherLayer, enums.LayerType.GATHER, [input, indices], {"axis": axis}, {})

    def add_gather_v2(self, input: ITensor, indices: ITensor, mode: enums.GatherMode) -> IGatherLayer:
        return self._add(IGatherLayer, enums.LayerType.GATHER, [input, indices], {"mode": mode}, {})

    def add_grid_sample(self, input: ITensor, grid: ITensor) -> IGridSampleLayer:
        return self._add(IGridSampleLayer, enums.LayerType.GRID_SAMPLE, [input, grid], {}, {})

    def add_identity(self, input: ITensor) -> IIdentityLayer:
        return self._add(IIdentityLayer, enums.LayerType.IDENTITY, [input], {}, {})

    def add_kv_cache_update(
        self, cache: ITensor, update: ITensor, write_indices: ITensor, cache_mode: enums.KVCacheMode
    ) -> IKVCacheUpdateLayer:
        return self._add(
            IKVCacheUpdateLayer,
            enums.LayerType.KVCACHE_UPDATE,
            [cache, update, write_indices],
            {"cache_mode": cache_mode},
            {},
        )

    def add_lrn(self, input: ITensor, window: int, alpha: float, beta: float, k: float) -> ILRNLayer:
        return self._add(
            ILRNLayer,
            enums.LayerType.LRN,
            [input],
            {"size": window, "alpha": alpha, "beta": beta, "k": k},
            {},
        )

    def add_matrix_multiply(
        self, input0: ITensor, op0: enums.MatrixOperation, input1: ITensor, op1: enums.MatrixOperation
    ) -> IMatrixMultiplyLayer:
        return self._add(
            IMatrixMultiplyLayer,
            enums.LayerType.MATRIX_MULTIPLY,
            [input0, input1],
            {"first": op0, "second": op1},
            {},
        )

    def add_moe(
        self,
        hidden_states: ITensor,
        selected_experts_for_tokens: ITensor,
        scores_for_selected_experts: ITensor,
    ) -> IMoELayer:
        return self._add(
            IMoELayer,
            enums.LayerType.MOE,
            [hidden_states, selected_experts_for_tokens, scores_for_selected_experts],
            {},
            {},
        )

    def add_nms(
        self,
        boxes: ITensor,
        scores: ITensor,
        max_output_boxes_per_class: ITensor,
        indices_type: enums.DataType | None = None,
    ) -> INMSLayer:
        return self._add(
            INMSLayer,
            enums.LayerType.NMS,
            [boxes, scores, max_output_boxes_per_class],
            {"indices_type": indices_type},
            {},
        )

    def add_non_zero(self, input: ITensor, indices_type: enums.DataType | None = None) -> INonZeroLayer:
        return self._add(INonZeroLayer, enums.LayerType.NON_ZERO, [input], {"indices_type": indices_type}, {})

    def add_normalization(
        self, input: ITensor, scale: ITensor, bias: ITensor, axesMask: int
    ) -> INormalizationLayer:
        return self._add(
            INormalizationLayer, enums.LayerType.NORMALIZATION, [input, scale, bias], {"axes": axesMask}, {}
        )

    add_normalization_v2 = add_normalization

    def add_one_hot(self, indices: ITensor, values: ITensor, depth: ITensor, axis: int) -> IOneHotLayer:
        return self._add(IOneHotLayer, enums.LayerType.ONE_HOT, [indices, values, depth], {"axis": axis}, {})

    def add_padding_nd(self, input: ITensor, pre_padding: Sizes, post_padding: Sizes) -> IPaddingLayer:
        return self._add(
            IPaddingLayer,
            enums.LayerType.PADDING,
            [input],
            {"pre_padding": pre_padding, "post_padding": post_padding},
            {},
        )

    add_padding = add_padding_nd

    def add_parametric_relu(self, input: ITensor, slopes: ITensor) -> IParametricReLULayer:
        return self._add(IParametricReLULayer, enums.LayerType.PARAMETRIC_RELU, [input, slopes], {}, {})

    def add_pooling_nd(self, input: ITensor, type: enums.PoolingType, window_size: Sizes) -> IPoolingLayer:
        return self._add(
            IPoolingLayer, enums.LayerType.POOLING, [input], {"kind": type, "window": window_size}, {}
        )

    add_pooling = add_pooling_nd

    def add_quantize(
        self, input: ITensor, scale: ITensor, output_type: enums.DataType | None = None
    ) -> IQuantizeLayer:
        return self._add(
            IQuantizeLayer, enums.LayerType.QUANTIZE, [input, scale], {"to_type": output_type}, {}
        )

    def add_ragged_softmax(self, input: ITensor, bounds: ITensor) -> IRaggedSoftMaxLayer:
        return self._add(IRaggedSoftMaxLayer, enums.LayerType.RAGGED_SOFTMAX, [input, bounds], {}, {})

    def add_reduce(
        self, input: ITensor, op: enums.ReduceOperation, axes: int, keep_dims: bool
    ) -> IReduceLayer:
        return self._add(
            IReduceLayer,
            enums.LayerType.REDUCE,
            [input],
            {"kind": op, "axes": axes, "keep_dims": keep_dims},
            {},
        )

    def add_resize(self, input: ITensor) -> IResizeLayer:
        return self._add(IResizeLayer, enums.LayerType.RESIZE, [input], {}, {})

    def add_reverse_sequence(self, input: ITensor, sequence_lens: ITensor) -> IReverseSequenceLayer:
        return self._add(
            IReverseSequenceLayer, enums.LayerType.REVERSE_SEQUENCE, [input, sequence_lens], {}, {}
        )

    def add_rnn_v2(
        self, input: ITensor, layer_count: int, hidden_size: int, max_seq_length: int, op: enums.RNNOperation
    ) -> IRNNv2Layer:
        return self._add(
            IRNNv2Layer,
            enums.LayerType.RNN_V2,
            [input],
            {"layers": layer_count, "hidden_size": hidden_size, "max_length": max_seq_length, "kind": op},
            {},
        )

    def add_rotary_embedding(
        self,
        input: ITensor,
        cos_cache: ITensor,
        sin_cache: ITensor,
        interleaved: bool,
        rotary_embedding_dim: int,
    ) -> IRotaryEmbeddingLayer:
        return self._add(
            IRotaryEmbeddingLayer,
            enums.LayerType.ROTARY_EMBEDDING,
            [input, cos_cache, sin_cache],
            {"interleaved": interleaved, "rotary_embedding_dim": rotary_embedding_dim},
            {},
        )

    def add_scale_nd(
        self,
        input: ITensor,
        mode: enums.ScaleMode,
        shift: WeightsLike = None,
        scale: WeightsLike = None,
        power: WeightsLike = None,
        channel_axis: int | None = None,
    ) -> IScaleLayer:
        return self._add(
            IScaleLayer,
            enums.LayerType.SCALE,
            [input],
            {"mode": mode, "axis": channel_axis},
            {"shift": shift, "scale": scale, "power": power},
        )

    add_scale = add_scale_nd

    def add_scatter(
        self, data: ITensor, indices: ITensor, updates: ITensor, mode: enums.ScatterMode
    ) -> IScatterLayer:
        return self._add(IScatterLayer, enums.LayerType.SCATTER, [data, indices, updates], {"mode": mode}, {})

    def add_select(self, condition: ITensor, then_input: ITensor, else_input: ITensor) -> ISelectLayer:
        return self._add(ISelectLayer, enums.LayerType.SELECT, [condition, then_input, else_input], {}, {})

    def add_shape(self, input: ITensor) -> IShapeLayer:
        return self._add(IShapeLayer, enums.LayerType.SHAPE, [input], {}, {})

    def add_shuffle(self, input: ITensor) -> IShuffleLayer:
        return self._add(IShuffleLayer, enums.LayerType.SHUFFLE, [input], {}, {})

    def add_slice(self, input: ITensor, start: Sizes, shape: Sizes, stride: Sizes) -> ISliceLayer:
        return self._add(
            ISliceLayer, enums.LayerType.SLICE, [input], {"start": start, "size": shape, "stride": stride}, {}
        )

    def add_softmax(self, input: ITensor) -> ISoftMaxLayer:
        return self._add(ISoftMaxLayer, enums.LayerType.SOFTMAX, [input], {}, {})

    def add_squeeze(self, input: ITensor, axes: ITensor) -> ISqueezeLayer:
        return self._add(ISqueezeLayer, enums.LayerType.SQUEEZE, [input, axes], {}, {})

    def add_topk(
        self,
        input: ITensor,
        op: enums.TopKOperation,
        k: int,
        axes: int,
        indices_type: enums.DataType | None = None,
    ) -> ITopKLayer:
        return self._add(
            ITopKLayer,
            enums.LayerType.TOPK,
            [input],
            {"kind": op, "k": k, "axes": axes, "indices_type": indices_type},
            {},
        )

    def add_unary(self, input: ITensor, op: enums.UnaryOperation) -> IUnaryLayer:
        return self._add(IUnaryLayer, enums.LayerType.UNARY, [input], {"kind": op}, {})

    def add_unsqueeze(self, input: ITensor, axes: ITensor) -> IUnsqueezeLayer:
        return self._add(IUnsqueezeLayer, enums.LayerType.UNSQUEEZE, [input, axes], {}, {})
