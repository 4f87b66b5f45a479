"""TensorRT's layers: their settings, and the methods that add them. core/ says what each one computes."""

from terms import (
    AXES,
    BOOL,
    DATA_TYPE,
    DIMS,
    DIMS_HW,
    DOUBLE,
    FLOAT,
    INT,
    INT64,
    OPTIONAL_TENSOR,
    PERMUTATION,
    SIZE,
    TENSOR,
    TENSORS,
    TEXT,
    WEIGHTS,
    Argument,
    Layer,
    Maker,
    Setting,
    Type,
    enum,
)


def nd_and_2d(cpp: str, python: str, key: str) -> list[Setting]:
    """Generation 7 also has each for two axes."""
    return [Setting(f"{cpp}Nd", f"{python} {python}_nd", DIMS, key), Setting(cpp, "", DIMS_HW, key)]


def operation(enum_name: str, python: str = "op") -> Setting:
    return Setting("Operation", python, enum(enum_name), "kind")


def kind(enum_name: str, name: str = "op") -> Argument:
    return Argument(name, enum(enum_name), "kind")


AXIS = Setting("Axis", "axis", INT, "axis")
ALPHA_AND_BETA = [Setting("Alpha", "alpha", FLOAT, "alpha"), Setting("Beta", "beta", FLOAT, "beta")]
TO_TYPE = Setting("ToType", "to_type", DATA_TYPE, "to_type")
BLOCK_SHAPE = Setting("BlockShape", "block_shape", DIMS, "block_shape")
INDICES_TYPE = Setting("IndicesType", "indices_type", DATA_TYPE, "indices_type")
REDUCE_AXES = Setting("ReduceAxes", "axes", AXES, "axes")
REVERSE = Setting("Reverse", "reverse", BOOL, "reverse")
KERNEL_AND_BIAS = [
    Setting("KernelWeights", "kernel", WEIGHTS, "kernel"),
    Setting("BiasWeights", "bias", WEIGHTS, "bias"),
]
WINDOW = [
    *nd_and_2d("Stride", "stride", "stride"),
    Setting("PrePadding", "pre_padding", DIMS, "pre_padding"),
    Setting("PostPadding", "post_padding", DIMS, "post_padding"),
    Setting("PaddingMode", "padding_mode", enum("PaddingMode"), "padding_mode"),
]
FILTER = [
    *WINDOW,
    *KERNEL_AND_BIAS,
    *nd_and_2d("KernelSize", "kernel_size", "window"),
    *nd_and_2d("Dilation", "dilation", "dilation"),
    Setting("NbOutputMaps", "num_output_maps", SIZE, "maps"),
    Setting("NbGroups", "num_groups", SIZE, "groups"),
]

INPUTS = Argument("inputs", TENSORS)
GIVEN_OUTPUT_TYPE = Argument("output_type", DATA_TYPE, "to_type", is_optional=True)
GIVEN_INDICES_TYPE = Argument("indices_type", DATA_TYPE, is_optional=True)
GIVEN_KERNEL_AND_BIAS = [Argument("kernel", WEIGHTS), Argument("bias", WEIGHTS)]
GIVEN_FILTER = [
    Argument("num_output_maps", INT64, "maps"),
    Argument("kernel_shape", DIMS, "window"),
    *GIVEN_KERNEL_AND_BIAS,
]
GIVEN_SCALING = [
    Argument("mode", enum("ScaleMode")),
    *(Argument(role, WEIGHTS) for role in ("shift", "scale", "power")),
]
GIVEN_QUANTIZED_TYPES = [Argument("output_type", DATA_TYPE, "to_type"), Argument("scale_type", DATA_TYPE)]
GIVEN_ATTENTION = [
    Argument("query"),
    Argument("key"),
    Argument("value"),
    kind("AttentionNormalizationOp", "norm_op"),
]

LAYERS = [
    Layer(
        "IActivationLayer",
        "ACTIVATION",
        Setting("ActivationType", "", enum("ActivationType"), "kind"),
        *ALPHA_AND_BETA,
        Maker("addActivation", "add_activation", "input", kind("ActivationType", "type")),
    ),
    Layer(
        "IAssertionLayer",
        "ASSERTION",
        Setting("Message", "message", TEXT, "message"),
        Maker("addAssertion", "add_assertion", "condition", Argument("message", TEXT)),
    ),
    Layer(
        "IAttention",
        "ATTENTION_OUTPUT",
        Setting("NormalizationOperation", "norm_op", enum("AttentionNormalizationOp"), "kind"),
        Setting("Causal", "causal", BOOL, "causal"),
        Setting("CausalKind", "causal_kind", enum("CausalMaskKind"), "causal"),
        Setting("Decomposable", "decomposable", BOOL, "decomposable"),
        Setting("Mask", "mask", TENSOR, 3),
        Setting("NormalizationQuantizeScale", "normalization_quantize_scale", TENSOR, 4),
        Setting(
            "NormalizationQuantizeToType", "normalization_quantize_to_type", DATA_TYPE, "quantize_to_type"
        ),
        Setting("QueryForm", "query_form", enum("AttentionIOForm"), "query_form"),
        Setting("KeyValueForm", "key_value_form", enum("AttentionIOForm"), "key_value_form"),
        Setting("QueryLengths", "query_lengths", OPTIONAL_TENSOR, 5),
        Setting("KeyValueLengths", "key_value_lengths", OPTIONAL_TENSOR, 6),
        Maker("addAttention", "add_attention", *GIVEN_ATTENTION, Argument("causal", BOOL)),
        Maker(
            "addAttentionV2",
            "add_attention_v2",
            *GIVEN_ATTENTION,
            Argument("causal_kind", enum("CausalMaskKind"), "causal"),
        ),
    ),
    Layer(
        "ICastLayer", "CAST", TO_TYPE, Maker("addCast", "add_cast", "input", Argument("to_type", DATA_TYPE))
    ),
    Layer(
        "IConcatenationLayer", "CONCATENATION", AXIS, Maker("addConcatenation", "add_concatenation", INPUTS)
    ),
    Layer("IConditionLayer", "CONDITION", base="IIfConditionalBoundaryLayer"),
    Layer(
        "IConstantLayer",
        "CONSTANT",
        Setting("Dimensions", "shape", DIMS, "shape"),
        Setting("Weights", "weights", WEIGHTS, "constant"),
        Maker(
            "addConstant", "add_constant", Argument("shape", DIMS), Argument("weights", WEIGHTS, "constant")
        ),
    ),
    Layer(
        "IConvolutionLayer",
        "CONVOLUTION",
        *FILTER,
        Maker(
            "addConvolutionNd addConvolution", "add_convolution_nd add_convolution", "input", *GIVEN_FILTER
        ),
        base="PaddedLayer",
    ),
    Layer(
        "ICumulativeLayer",
        "CUMULATIVE",
        operation("CumulativeOperation"),
        Setting("Exclusive", "exclusive", BOOL, "exclusive"),
        REVERSE,
        Maker(
            "addCumulative",
            "add_cumulative",
            "input",
            "axis",
            kind("CumulativeOperation"),
            Argument("exclusive", BOOL),
            Argument("reverse", BOOL),
        ),
    ),
    Layer(
        "IDeconvolutionLayer",
        "DECONVOLUTION",
        *FILTER,
        Maker(
            "addDeconvolutionNd addDeconvolution",
            "add_deconvolution_nd add_deconvolution",
            "input",
            *GIVEN_FILTER,
        ),
        base="PaddedLayer",
    ),
    Layer(
        "IDequantizeLayer",
        "DEQUANTIZE",
        AXIS,
        BLOCK_SHAPE,
        TO_TYPE,
        Maker("addDequantize", "add_dequantize", "input", "scale", GIVEN_OUTPUT_TYPE),
    ),
    Layer(
        "IDynamicQuantizeLayer",
        "DYNAMIC_QUANTIZE",
        AXIS,
        BLOCK_SHAPE,
        TO_TYPE,
        Setting("BlockSize", "block_size", INT, "block_size"),
        Setting("ScaleType", "scale_type", DATA_TYPE, "scale_type"),
        Maker(
            "addDynamicQuantize",
            "add_dynamic_quantize",
            "input",
            Argument("axis", INT),
            Argument("block_size", INT),
            *GIVEN_QUANTIZED_TYPES,
        ),
        Maker(
            "addDynamicQuantizeV2",
            "add_dynamic_quantize_v2",
            "input",
            Argument("block_shape", DIMS),
            *GIVEN_QUANTIZED_TYPES,
        ),
    ),
    Layer(
        "IEinsumLayer",
        "EINSUM",
        Setting("Equation", "equation", TEXT, "equation"),
        Maker("addEinsum", "add_einsum", INPUTS, Argument("equation", TEXT)),
    ),
    Layer(
        "IElementWiseLayer",
        "ELEMENTWISE",
        operation("ElementWiseOperation"),
        Maker("addElementWise", "add_elementwise", "input1", "input2", kind("ElementWiseOperation")),
    ),
    Layer(
        "IFillLayer",
        "FILL",
        Setting("Dimensions", "shape", DIMS, "shape"),
        operation("FillOperation", "operation"),
        Setting("Alpha", "alpha", DOUBLE, "alpha"),
        Setting("Beta", "beta", DOUBLE, "beta"),
        Setting("AlphaInt64", "", INT64, "alpha"),
        Setting("BetaInt64", "", INT64, "beta"),
        TO_TYPE,
        Maker("addFill", "add_fill", Argument("shape", DIMS), kind("FillOperation"), GIVEN_OUTPUT_TYPE),
        base="FillBase",
    ),
    Layer(
        "IFullyConnectedLayer",
        "FULLY_CONNECTED",
        Setting("NbOutputChannels", "num_output_channels", INT, "maps"),
        *KERNEL_AND_BIAS,
        Maker(
            "addFullyConnected",
            "add_fully_connected",
            "input",
            Argument("num_outputs", INT, "maps"),
            *GIVEN_KERNEL_AND_BIAS,
        ),
    ),
    Layer(
        "IGatherLayer",
        "GATHER",
        Setting("GatherAxis", "axis", INT, "axis"),
        Setting("NbElementWiseDims", "num_elementwise_dims", INT, "elementwise_dims"),
        Setting("Mode", "mode", enum("GatherMode"), "mode"),
        Maker("addGather", "add_gather", "input", "indices", Argument("axis", INT)),
        Maker("addGatherV2", "add_gather_v2", "input", "indices", Argument("mode", enum("GatherMode"))),
    ),
    Layer(
        "IGridSampleLayer",
        "GRID_SAMPLE",
        Setting("InterpolationMode", "interpolation_mode", enum("InterpolationMode"), "mode"),
        Setting("AlignCorners", "align_corners", BOOL, "align_corners"),
        Setting("SampleMode", "sample_mode", enum("SampleMode"), "sample_mode"),
        Maker("addGridSample", "add_grid_sample", "input", "grid"),
    ),
    Layer("IIdentityLayer", "IDENTITY", Maker("addIdentity", "add_identity", "input")),
    Layer("IIfConditionalInputLayer", "CONDITIONAL_INPUT", base="IIfConditionalBoundaryLayer"),
    Layer("IIfConditionalOutputLayer", "CONDITIONAL_OUTPUT", base="IIfConditionalBoundaryLayer"),
    Layer("IIteratorLayer", "ITERATOR", AXIS, REVERSE, base="ILoopBoundaryLayer"),
    Layer(
        "IKVCacheUpdateLayer",
        "KVCACHE_UPDATE",
        Setting("CacheMode", "cache_mode", enum("KVCacheMode"), "cache_mode"),
        Setting("UpdateForm", "update_form", enum("AttentionIOForm"), "update_form"),
        Setting("UpdateLengths", "update_lengths", OPTIONAL_TENSOR, 3),
        Maker(
            "addKVCacheUpdate",
            "add_kv_cache_update",
            "cache",
            "update",
            "write_indices",
            Argument("cache_mode", enum("KVCacheMode")),
        ),
    ),
    Layer(
        "ILoopOutputLayer",
        "LOOP_OUTPUT",
        AXIS,
        Setting("LoopOutput", "kind", enum("LoopOutput"), "kind", is_read_only=True),
        base="ILoopBoundaryLayer",
    ),
    Layer(
        "ILRNLayer",
        "LRN",
        Setting("WindowSize", "window_size", SIZE, "size"),
        *ALPHA_AND_BETA,
        Setting("K", "k", FLOAT, "k"),
        Maker(
            "addLRN",
            "add_lrn",
            "input",
            Argument("window", INT64, "size"),
            *(Argument(name, FLOAT) for name in ("alpha", "beta", "k")),
        ),
    ),
    Layer(
        "IMatrixMultiplyLayer",
        "MATRIX_MULTIPLY",
        Setting("", "op0", enum("MatrixOperation"), "first"),
        Setting("", "op1", enum("MatrixOperation"), "second"),
        Maker(
            "addMatrixMultiply",
            "add_matrix_multiply",
            "input0",
            Argument("op0", enum("MatrixOperation"), "first"),
            "input1",
            Argument("op1", enum("MatrixOperation"), "second"),
        ),
        Maker(
            "addMatrixMultiply",
            "",
            "input0",
            Argument("transpose0", BOOL, "first"),
            "input1",
            Argument("transpose1", BOOL, "second"),
        ),
        base="MatrixMultiplyBase",
    ),
    Layer(
        "IMoELayer",
        "MOE",
        Setting("ActivationType", "activation_type", enum("MoEActType"), "activation"),
        Setting("QuantizationToType", "quantization_to_type", DATA_TYPE, "quantize_to_type"),
        Setting("QuantizationBlockShape", "quantization_block_shape", DIMS, "block_shape"),
        Setting("DynQOutputScaleType", "dyn_q_output_scale_type", DATA_TYPE, "scale_type"),
        Setting("SwigluParamLimit", "swiglu_param_limit", FLOAT, "swiglu_limit"),
        Setting("SwigluParamAlpha", "swiglu_param_alpha", FLOAT, "swiglu_alpha"),
        Setting("SwigluParamBeta", "swiglu_param_beta", FLOAT, "swiglu_beta"),
        Maker(
            "addMoE", "add_moe", "hidden_states", "selected_experts_for_tokens", "scores_for_selected_experts"
        ),
        base="MoEBase",
    ),
    Layer(
        "INMSLayer",
        "NMS",
        Setting("BoundingBoxFormat", "bounding_box_format", enum("BoundingBoxFormat"), "box_format"),
        Setting("TopKBoxLimit", "topk_box_limit", INT, "box_limit"),
        INDICES_TYPE,
        Maker("addNMS", "add_nms", "boxes", "scores", "max_output_boxes_per_class", GIVEN_INDICES_TYPE),
    ),
    Layer(
        "INonZeroLayer",
        "NON_ZERO",
        INDICES_TYPE,
        Maker("addNonZero", "add_non_zero", "input", GIVEN_INDICES_TYPE),
    ),
    Layer(
        "INormalizationLayer",
        "NORMALIZATION",
        Setting("Epsilon", "epsilon", FLOAT, "epsilon"),
        Setting("Axes", "axes", AXES, "axes"),
        Setting("NbGroups", "num_groups", SIZE, "groups"),
        Setting("ComputePrecision", "compute_precision", DATA_TYPE, "compute_precision"),
        Maker(
            "addNormalization addNormalizationV2",
            "add_normalization add_normalization_v2",
            "input",
            "scale",
            "bias",
            Argument("axesMask", AXES, "axes"),
        ),
    ),
    Layer(
        "IOneHotLayer",
        "ONE_HOT",
        AXIS,
        Maker("addOneHot", "add_one_hot", "indices", "values", "depth", Argument("axis", INT)),
    ),
    Layer(
        "IPaddingLayer",
        "PADDING",
        *nd_and_2d("PrePadding", "pre_padding", "pre_padding"),
        *nd_and_2d("PostPadding", "post_padding", "post_padding"),
        Maker(
            "addPaddingNd addPadding",
            "add_padding_nd add_padding",
            "input",
            Argument("pre_padding", DIMS),
            Argument("post_padding", DIMS),
        ),
    ),
    Layer(
        "IParametricReLULayer",
        "PARAMETRIC_RELU",
        Maker("addParametricReLU", "add_parametric_relu", "input", "slopes"),
    ),
    Layer(
        "IPoolingLayer",
        "POOLING",
        *WINDOW,
        Setting("PoolingType", "", enum("PoolingType"), "kind"),
        *nd_and_2d("WindowSize", "window_size", "window"),
        Setting("BlendFactor", "blend_factor", FLOAT, "blend"),
        Setting("AverageCountExcludesPadding", "average_count_excludes_padding", BOOL, "excludes_padding"),
        Maker(
            "addPoolingNd addPooling",
            "add_pooling_nd add_pooling",
            "input",
            kind("PoolingType", "type"),
            Argument("window_size", DIMS, "window"),
        ),
        base="PaddedLayer",
    ),
    Layer(
        "IQuantizeLayer",
        "QUANTIZE",
        AXIS,
        BLOCK_SHAPE,
        TO_TYPE,
        Maker("addQuantize", "add_quantize", "input", "scale", GIVEN_OUTPUT_TYPE),
    ),
    Layer(
        "IRaggedSoftMaxLayer",
        "RAGGED_SOFTMAX",
        Maker("addRaggedSoftMax", "add_ragged_softmax", "input", "bounds"),
    ),
    Layer("IRecurrenceLayer", "RECURRENCE", base="ILoopBoundaryLayer"),
    Layer(
        "IReduceLayer",
        "REDUCE",
        operation("ReduceOperation"),
        REDUCE_AXES,
        Setting("KeepDimensions", "keep_dims", BOOL, "keep_dims"),
        Maker(
            "addReduce",
            "add_reduce",
            "input",
            kind("ReduceOperation"),
            Argument("axes", AXES),
            Argument("keep_dims", BOOL),
        ),
    ),
    Layer(
        "IResizeLayer",
        "RESIZE",
        Setting("OutputDimensions", "shape", DIMS, "shape"),
        Setting("", "scales", Type("", "", "reals({})"), "scales"),
        Setting("ResizeMode", "resize_mode", enum("InterpolationMode"), "mode"),
        Setting(
            "CoordinateTransformation",
            "coordinate_transformation",
            enum("ResizeCoordinateTransformation"),
            "coordinates",
        ),
        Setting("SelectorForSinglePixel", "selector_for_single_pixel", enum("ResizeSelector"), "selector"),
        Setting("NearestRounding", "nearest_rounding", enum("ResizeRoundMode"), "rounding"),
        Setting("CubicCoeff", "cubic_coeff", FLOAT, "cubic_coeff"),
        Setting("ExcludeOutside", "exclude_outside", BOOL, "exclude_outside"),
        Maker("addResize", "add_resize", "input"),
        base="ResizeBase",
    ),
    Layer(
        "IReverseSequenceLayer",
        "REVERSE_SEQUENCE",
        Setting("BatchAxis", "batch_axis", INT, "batch_axis"),
        Setting("SequenceAxis", "sequence_axis", INT, "sequence_axis"),
        Maker("addReverseSequence", "add_reverse_sequence", "input", "sequence_lens"),
    ),
    Layer(
        "IRNNv2Layer",
        "RNN_V2",
        Setting("LayerCount", "num_layers", INT, "layers", is_read_only=True),
        Setting("HiddenSize", "hidden_size", INT, "hidden_size", is_read_only=True),
        Setting("MaxSeqLength", "max_seq_length", INT, "max_length", is_read_only=True),
        Setting("DataLength", "data_length", INT, "data_length", is_read_only=True),
        operation("RNNOperation"),
        Setting("InputMode", "input_mode", enum("RNNInputMode"), "input_mode"),
        Setting("Direction", "direction", enum("RNNDirection"), "direction"),
        Setting("HiddenState", "hidden_state", TENSOR, 1),
        Setting("CellState", "cell_state", TENSOR, 2),
        Setting("SequenceLengths", "seq_lengths", TENSOR, 3),
        Maker(
            "addRNNv2",
            "add_rnn_v2",
            "input",
            Argument("layer_count", INT, "layers"),
            Argument("hidden_size", INT),
            Argument("max_seq_length", INT, "max_length"),
            kind("RNNOperation"),
        ),
        base="RNNBase",
    ),
    Layer(
        "IRotaryEmbeddingLayer",
        "ROTARY_EMBEDDING",
        Setting("Interleaved", "interleaved", BOOL, "interleaved"),
        Setting("RotaryEmbeddingDim", "rotary_embedding_dim", INT, "rotary_embedding_dim"),
        Maker(
            "addRotaryEmbedding",
            "add_rotary_embedding",
            "input",
            "cos_cache",
            "sin_cache",
            Argument("interleaved", BOOL),
            Argument("rotary_embedding_dim", INT),
        ),
    ),
    Layer(
        "IScaleLayer",
        "SCALE",
        Setting("Mode", "mode", enum("ScaleMode"), "mode"),
        Setting("ChannelAxis", "channel_axis", INT, "axis"),
        *(Setting(role.title(), role, WEIGHTS, role) for role in ("shift", "scale", "power")),
        Maker(
            "addScaleNd addScale",
            "add_scale_nd add_scale",
            "input",
            *GIVEN_SCALING,
            Argument("channel_axis", INT, "axis", is_optional=True),
        ),
    ),
    Layer(
        "IScatterLayer",
        "SCATTER",
        Setting("Mode", "mode", enum("ScatterMode"), "mode"),
        AXIS,
        Maker(
            "addScatter", "add_scatter", "data", "indices", "updates", Argument("mode", enum("ScatterMode"))
        ),
    ),
    Layer(
        "ISelectLayer", "SELECT", Maker("addSelect", "add_select", "condition", "then_input", "else_input")
    ),
    Layer("IShapeLayer", "SHAPE", Maker("addShape", "add_shape", "input")),
    Layer(
        "IShuffleLayer",
        "SHUFFLE",
        Setting("FirstTranspose", "first_transpose", PERMUTATION, "first_transpose"),
        Setting("ReshapeDimensions", "reshape_dims", DIMS, "shape"),
        Setting("SecondTranspose", "second_transpose", PERMUTATION, "second_transpose"),
        Setting("ZeroIsPlaceholder", "zero_is_placeholder", BOOL, "zero_is_placeholder"),
        Maker("addShuffle", "add_shuffle", "input"),
    ),
    Layer(
        "ISliceLayer",
        "SLICE",
        Setting("Start", "start", DIMS, "start"),
        Setting("Size", "shape", DIMS, "size"),
        Setting("Stride", "stride", DIMS, "stride"),
        Setting("Axes", "axes", DIMS, "axes"),
        Setting("Mode", "mode", enum("SampleMode"), "mode"),
        Maker(
            "addSlice",
            "add_slice",
            "input",
            Argument("start", DIMS),
            Argument("shape", DIMS, "size"),
            Argument("stride", DIMS),
        ),
    ),
    Layer(
        "ISoftMaxLayer",
        "SOFTMAX",
        Setting("Axes", "axes", AXES, "axes"),
        Maker("addSoftMax", "add_softmax", "input"),
    ),
    Layer("ISqueezeLayer", "SQUEEZE", Maker("addSqueeze", "add_squeeze", "input", "axes")),
    Layer(
        "ITopKLayer",
        "TOPK",
        operation("TopKOperation"),
        Setting("K", "k", INT, "k"),
        REDUCE_AXES,
        INDICES_TYPE,
        Maker(
            "addTopK",
            "add_topk",
            "input",
            kind("TopKOperation"),
            Argument("k", INT),
            Argument("axes", AXES),
            GIVEN_INDICES_TYPE,
        ),
    ),
    Layer(
        "ITripLimitLayer",
        "TRIP_LIMIT",
        Setting("TripLimit", "kind", enum("TripLimit"), "kind", is_read_only=True),
        base="ILoopBoundaryLayer",
    ),
    Layer(
        "IUnaryLayer",
        "UNARY",
        operation("UnaryOperation"),
        Maker("addUnary", "add_unary", "input", kind("UnaryOperation")),
    ),
    Layer("IUnsqueezeLayer", "UNSQUEEZE", Maker("addUnsqueeze", "add_unsqueeze", "input", "axes")),
]
