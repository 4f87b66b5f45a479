"""The kinds of layer. Each only names the settings that the library knows by key."""

from __future__ import annotations

from ingot.tensorrt import enums
from ingot.tensorrt.layer import ILayer, Role, Setting, real, sizes, whole


class _WindowLayer(ILayer):
    stride = stride_nd = sizes("stride")
    padding = padding_nd = sizes("pre_padding", "post_padding")
    pre_padding = sizes("pre_padding")
    post_padding = sizes("post_padding")
    padding_mode = whole(enums.PaddingMode, "padding_mode")


class _FilterLayer(_WindowLayer):
    kernel_size = kernel_size_nd = sizes("window")
    dilation = dilation_nd = sizes("dilation")
    num_output_maps = whole(int, "maps")
    num_groups = whole(int, "groups")
    kernel = Role("kernel")
    bias = Role("bias")


class _QuantizationLayer(ILayer):
    axis = whole(int, "axis")
    to_type = whole(enums.DataType, "to_type")


class IActivationLayer(ILayer):
    alpha = real("alpha")
    beta = real("beta")


class ICastLayer(ILayer):
    to_type = whole(enums.DataType, "to_type")


class IConcatenationLayer(ILayer):
    axis = whole(int, "axis")


class IConstantLayer(ILayer):
    shape = sizes("shape")
    weights = Role("constant")


class IConvolutionLayer(_FilterLayer):
    pass


class ICumulativeLayer(ILayer):
    exclusive = whole(bool, "exclusive")
    reverse = whole(bool, "reverse")


class IDeconvolutionLayer(_FilterLayer):
    pass


class IDequantizeLayer(_QuantizationLayer):
    pass


class IQuantizeLayer(_QuantizationLayer):
    pass


class IEinsumLayer(ILayer):
    pass


class IElementWiseLayer(ILayer):
    op = whole(enums.ElementWiseOperation, "kind")


class IFillLayer(ILayer):
    shape = sizes("shape")
    operation = whole(enums.FillOperation, "kind")
    alpha = real("alpha")
    beta = real("beta")
    to_type = whole(enums.DataType, "to_type")


class IFullyConnectedLayer(ILayer):
    num_output_channels = whole(int, "maps")
    kernel = Role("kernel")
    bias = Role("bias")


class IGatherLayer(ILayer):
    axis = whole(int, "axis")
    num_elementwise_dims = whole(int, "elementwise_dims")
    mode = whole(enums.GatherMode, "mode")


class IGridSampleLayer(ILayer):
    interpolation_mode = whole(enums.InterpolationMode, "mode")
    align_corners = whole(bool, "align_corners")
    sample_mode = whole(enums.SampleMode, "sample_mode")


class IIdentityLayer(ILayer):
    pass


class IIteratorLayer(ILayer):
    axis = whole(int, "axis")
    reverse = whole(bool, "reverse")


class ILoopOutputLayer(ILayer):
    axis = whole(int, "axis")
    kind = whole(enums.LoopOutput, "kind")


class ILRNLayer(ILayer):
    window_size = whole(int, "size")
    alpha = real("alpha")
    beta = real("beta")
    k = real("k")


class IMatrixMultiplyLayer(ILayer):
    op0 = whole(enums.MatrixOperation, "first")
    op1 = whole(enums.MatrixOperation, "second")


class INonZeroLayer(ILayer):
    pass


class INormalizationLayer(ILayer):
    epsilon = real("epsilon")
    axes = whole(int, "axes")
    num_groups = whole(int, "groups")
    compute_precision = whole(enums.DataType, "compute_precision")


class IOneHotLayer(ILayer):
    axis = whole(int, "axis")


class IPaddingLayer(ILayer):
    pre_padding = pre_padding_nd = sizes("pre_padding")
    post_padding = post_padding_nd = sizes("post_padding")


class IParametricReLULayer(ILayer):
    pass


class IPluginV2Layer(ILayer):
    pass


class IPluginV3Layer(ILayer):
    pass


class IPoolingLayer(_WindowLayer):
    window_size = window_size_nd = sizes("window")
    blend_factor = real("blend")
    average_count_excludes_padding = whole(bool, "excludes_padding")


class IRecurrenceLayer(ILayer):
    pass


class IReduceLayer(ILayer):
    op = whole(enums.ReduceOperation, "kind")
    axes = whole(int, "axes")
    keep_dims = whole(bool, "keep_dims")


class IResizeLayer(ILayer):
    shape = sizes("shape")
    scales = Setting(list, "scales")
    resize_mode = whole(enums.InterpolationMode, "mode")
    coordinate_transformation = whole(enums.ResizeCoordinateTransformation, "coordinates")
    selector_for_single_pixel = whole(enums.ResizeSelector, "selector")
    nearest_rounding = whole(enums.ResizeRoundMode, "rounding")
    cubic_coeff = real("cubic_coeff")
    exclude_outside = whole(bool, "exclude_outside")

    @property
    def align_corners(self) -> bool:
        return self.coordinate_transformation is enums.ResizeCoordinateTransformation.ALIGN_CORNERS

    @align_corners.setter
    def align_corners(self, aligns: bool) -> None:
        choices = enums.ResizeCoordinateTransformation
        self.coordinate_transformation = choices.ALIGN_CORNERS if aligns else choices.ASYMMETRIC


class IScaleLayer(ILayer):
    mode = whole(enums.ScaleMode, "mode")
    channel_axis = whole(int, "axis")
    shift = Role("shift")
    scale = Role("scale")
    power = Role("power")


class IScatterLayer(ILayer):
    mode = whole(enums.ScatterMode, "mode")
    axis = whole(int, "axis")


class ISelectLayer(ILayer):
    pass


class IShapeLayer(ILayer):
    pass


class IShuffleLayer(ILayer):
    first_transpose = sizes("first_transpose")
    reshape_dims = sizes("shape")
    second_transpose = sizes("second_transpose")
    zero_is_placeholder = whole(bool, "zero_is_placeholder")


class ISliceLayer(ILayer):
    start = sizes("start")
    shape = sizes("size")
    stride = sizes("stride")
    axes = sizes("axes")
    mode = whole(enums.SampleMode, "mode")


class ISoftMaxLayer(ILayer):
    axes = whole(int, "axes")


class ISqueezeLayer(ILayer):
    pass


class ITopKLayer(ILayer):
    op = whole(enums.TopKOperation, "kind")
    k = whole(int, "k")
    axes = whole(int, "axes")


class ITripLimitLayer(ILayer):
    kind = whole(enums.TripLimit, "kind")


class IUnaryLayer(ILayer):
    op = whole(enums.UnaryOperation, "kind")


class IUnsqueezeLayer(ILayer):
    pass
