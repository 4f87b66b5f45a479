"""TensorRT's enums, with the numbers of the C++ headers."""

from __future__ import annotations

from enum import Enum

import ml_dtypes
import numpy as np


class _Named(Enum):
    """Like TensorRT's: it converts to a number, but equals none and is never false."""

    def __int__(self) -> int:
        return int(self.value)

    def __index__(self) -> int:
        return int(self.value)

    def __rlshift__(self, number: int) -> int:
        return number << int(self.value)


class DataType(_Named):
    FLOAT = 0
    HALF = 1
    INT8 = 2
    INT32 = 3
    BOOL = 4
    UINT8 = 5
    FP8 = 6
    BF16 = 7
    INT64 = 8
    INT4 = 9
    FP4 = 10
    E8M0 = 11

    @property
    def itemsize(self) -> float:
        return 0.5 if self in (DataType.INT4, DataType.FP4) else np.dtype(NUMPY_TYPES[self]).itemsize


NUMPY_TYPES: dict[DataType, type] = {
    DataType.FLOAT: np.float32,
    DataType.HALF: np.float16,
    DataType.INT8: np.int8,
    DataType.INT32: np.int32,
    DataType.BOOL: np.bool_,
    DataType.UINT8: np.uint8,
    DataType.FP8: ml_dtypes.float8_e4m3fn,
    DataType.BF16: ml_dtypes.bfloat16,
    DataType.INT64: np.int64,
    DataType.INT4: ml_dtypes.int4,
    DataType.FP4: ml_dtypes.float4_e2m1fn,
    DataType.E8M0: ml_dtypes.float8_e8m0fnu,
}


class LayerType(_Named):
    CONVOLUTION = 0
    CAST = 1
    ACTIVATION = 2
    POOLING = 3
    LRN = 4
    SCALE = 5
    SOFTMAX = 6
    DECONVOLUTION = 7
    CONCATENATION = 8
    ELEMENTWISE = 9
    PLUGIN = 10
    UNARY = 11
    PADDING = 12
    SHUFFLE = 13
    REDUCE = 14
    TOPK = 15
    GATHER = 16
    MATRIX_MULTIPLY = 17
    RAGGED_SOFTMAX = 18
    CONSTANT = 19
    IDENTITY = 20
    PLUGIN_V2 = 21
    SLICE = 22
    SHAPE = 23
    PARAMETRIC_RELU = 24
    RESIZE = 25
    TRIP_LIMIT = 26
    RECURRENCE = 27
    ITERATOR = 28
    LOOP_OUTPUT = 29
    SELECT = 30
    FILL = 31
    QUANTIZE = 32
    DEQUANTIZE = 33
    CONDITION = 34
    CONDITIONAL_INPUT = 35
    CONDITIONAL_OUTPUT = 36
    SCATTER = 37
    EINSUM = 38
    ASSERTION = 39
    ONE_HOT = 40
    NON_ZERO = 41
    GRID_SAMPLE = 42
    NMS = 43
    REVERSE_SEQUENCE = 44
    NORMALIZATION = 45
    PLUGIN_V3 = 46
    SQUEEZE = 47
    UNSQUEEZE = 48
    CUMULATIVE = 49
    FULLY_CONNECTED = 100
    RNN_V2 = 101


class ActivationType(_Named):
    RELU = 0
    SIGMOID = 1
    TANH = 2
    LEAKY_RELU = 3
    ELU = 4
    SELU = 5
    SOFTSIGN = 6
    SOFTPLUS = 7
    CLIP = 8
    HARD_SIGMOID = 9
    SCALED_TANH = 10
    THRESHOLDED_RELU = 11
    GELU_ERF = 12
    GELU_TANH = 13


class ElementWiseOperation(_Named):
    SUM = 0
    PROD = 1
    MAX = 2
    MIN = 3
    SUB = 4
    DIV = 5
    POW = 6
    FLOOR_DIV = 7
    AND = 8
    OR = 9
    XOR = 10
    EQUAL = 11
    GREATER = 12
    LESS = 13


class UnaryOperation(_Named):
    EXP = 0
    LOG = 1
    SQRT = 2
    RECIP = 3
    ABS = 4
    NEG = 5
    SIN = 6
    COS = 7
    TAN = 8
    SINH = 9
    COSH = 10
    ASIN = 11
    ACOS = 12
    ATAN = 13
    ASINH = 14
    ACOSH = 15
    ATANH = 16
    CEIL = 17
    FLOOR = 18
    ERF = 19
    NOT = 20
    SIGN = 21
    ROUND = 22
    ISINF = 23
    ISNAN = 24


class PaddingMode(_Named):
    EXPLICIT_ROUND_DOWN = 0
    EXPLICIT_ROUND_UP = 1
    SAME_UPPER = 2
    SAME_LOWER = 3
    CAFFE_ROUND_DOWN = 4
    CAFFE_ROUND_UP = 5


class SampleMode(_Named):
    STRICT_BOUNDS = 0
    WRAP = 1
    CLAMP = 2
    FILL = 3
    REFLECT = 4
    DEFAULT = STRICT_BOUNDS


class PoolingType(_Named):
    MAX = 0
    AVERAGE = 1
    MAX_AVERAGE_BLEND = 2


class ScaleMode(_Named):
    UNIFORM = 0
    CHANNEL = 1
    ELEMENTWISE = 2


class ReduceOperation(_Named):
    SUM = 0
    PROD = 1
    MAX = 2
    MIN = 3
    AVG = 4


class MatrixOperation(_Named):
    NONE = 0
    TRANSPOSE = 1
    VECTOR = 2


class TopKOperation(_Named):
    MAX = 0
    MIN = 1


class GatherMode(_Named):
    DEFAULT = 0
    ELEMENT = 1
    ND = 2


class ScatterMode(_Named):
    ELEMENT = 0
    ND = 1


class FillOperation(_Named):
    LINSPACE = 0
    RANDOM_UNIFORM = 1
    RANDOM_NORMAL = 2


class InterpolationMode(_Named):
    NEAREST = 0
    LINEAR = 1
    CUBIC = 2


class ResizeCoordinateTransformation(_Named):
    ALIGN_CORNERS = 0
    ASYMMETRIC = 1
    HALF_PIXEL = 2


class ResizeSelector(_Named):
    FORMULA = 0
    UPPER = 1


class ResizeRoundMode(_Named):
    HALF_UP = 0
    HALF_DOWN = 1
    FLOOR = 2
    CEIL = 3


class LoopOutput(_Named):
    LAST_VALUE = 0
    CONCATENATE = 1
    REVERSE = 2


class CumulativeOperation(_Named):
    SUM = 0


class TripLimit(_Named):
    COUNT = 0
    WHILE = 1


class WeightsRole(_Named):
    KERNEL = 0
    BIAS = 1
    SHIFT = 2
    SCALE = 3
    CONSTANT = 4
    ANY = 5


class BuilderFlag(_Named):
    FP16 = 0
    INT8 = 1
    DEBUG = 2
    GPU_FALLBACK = 3
    REFIT = 4
    DISABLE_TIMING_CACHE = 5
    TF32 = 6
    SPARSE_WEIGHTS = 7
    SAFETY_SCOPE = 8
    OBEY_PRECISION_CONSTRAINTS = 9
    PREFER_PRECISION_CONSTRAINTS = 10
    DIRECT_IO = 11
    REJECT_EMPTY_ALGORITHMS = 12
    VERSION_COMPATIBLE = 13
    EXCLUDE_LEAN_RUNTIME = 14
    FP8 = 15
    ERROR_ON_TIMING_CACHE_MISS = 16
    BF16 = 17
    DISABLE_COMPILATION_CACHE = 18
    STRIP_PLAN = 19
    REFIT_IDENTICAL = 20
    WEIGHT_STREAMING = 21
    INT4 = 22
    REFIT_INDIVIDUAL = 23
    STRICT_NANS = 24
    MONITOR_MEMORY = 25
    FP4 = 26
    EDITABLE_TIMING_CACHE = 27
    DISTRIBUTIVE_INDEPENDENCE = 28
    STRICT_TYPES = 29
    ENABLE_TACTIC_HEURISTIC = 30
    WEIGHTLESS = STRIP_PLAN


class CalibrationAlgoType(_Named):
    LEGACY_CALIBRATION = 0
    ENTROPY_CALIBRATION = 1
    ENTROPY_CALIBRATION_2 = 2
    MINMAX_CALIBRATION = 3


class OptProfileSelector(_Named):
    MIN = 0
    OPT = 1
    MAX = 2


class LayerInformationFormat(_Named):
    ONELINE = 0
    JSON = 1


class PluginFieldType(_Named):
    FLOAT16 = 0
    FLOAT32 = 1
    FLOAT64 = 2
    INT8 = 3
    INT16 = 4
    INT32 = 5
    CHAR = 6
    DIMS = 7
    UNKNOWN = 8
    BF16 = 9
    INT64 = 10
    FP8 = 11
    INT4 = 12
    FP4 = 13


class TensorFormat(_Named):
    LINEAR = 0
    CHW2 = 1
    HWC8 = 2
    CHW4 = 3
    CHW16 = 4
    CHW32 = 5
    DHWC8 = 6
    CDHW32 = 7
    HWC = 8
    DLA_LINEAR = 9
    DLA_HWC4 = 10
    HWC16 = 11
    DHWC = 12


class ErrorCodeTRT(_Named):
    SUCCESS = 0
    UNSPECIFIED_ERROR = 1
    INTERNAL_ERROR = 2
    INVALID_ARGUMENT = 3
    INVALID_CONFIG = 4
    FAILED_ALLOCATION = 5
    FAILED_INITIALIZATION = 6
    FAILED_EXECUTION = 7
    FAILED_COMPUTATION = 8
    INVALID_STATE = 9
    UNSUPPORTED_STATE = 10


class EngineCapability(_Named):
    STANDARD = 0
    SAFETY = 1
    DLA_STANDALONE = 2
    DEFAULT = STANDARD
    SAFE_GPU = SAFETY
    SAFE_DLA = DLA_STANDALONE


class ProfilingVerbosity(_Named):
    LAYER_NAMES_ONLY = 0
    NONE = 1
    DETAILED = 2
    DEFAULT = LAYER_NAMES_ONLY
    VERBOSE = DETAILED


class MemoryPoolType(_Named):
    WORKSPACE = 0
    DLA_MANAGED_SRAM = 1
    DLA_LOCAL_DRAM = 2
    DLA_GLOBAL_DRAM = 3
    TACTIC_DRAM = 4
    TACTIC_SHARED_MEMORY = 5


class PreviewFeature(_Named):
    PROFILE_SHARING_0806 = 0
    ALIASED_PLUGIN_IO_10_03 = 1
    RUNTIME_ACTIVATION_RESIZE_10_10 = 2
    FASTER_DYNAMIC_SHAPES_0805 = 3
    DISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805 = 4


class TacticSource(_Named):
    CUBLAS = 0
    CUBLAS_LT = 1
    CUDNN = 2
    EDGE_MASK_CONVOLUTIONS = 3
    JIT_CONVOLUTIONS = 4


class NetworkDefinitionCreationFlag(_Named):
    EXPLICIT_BATCH = 0
    STRONGLY_TYPED = 1
    EXPLICIT_PRECISION = 1


class ExecutionContextAllocationStrategy(_Named):
    STATIC = 0
    ON_PROFILE_CHANGE = 1
    USER_MANAGED = 2


class HardwareCompatibilityLevel(_Named):
    NONE = 0
    AMPERE_PLUS = 1
    SAME_COMPUTE_CAPABILITY = 2


class TilingOptimizationLevel(_Named):
    NONE = 0
    FAST = 1
    MODERATE = 2
    FULL = 3


class RuntimePlatform(_Named):
    SAME_AS_BUILD = 0
    WINDOWS_AMD64 = 1


class TempfileControlFlag(_Named):
    ALLOW_IN_MEMORY_FILES = 0
    ALLOW_TEMPORARY_FILES = 1


class QuantizationFlag(_Named):
    CALIBRATE_BEFORE_FUSION = 0


class TensorIOMode(_Named):
    NONE = 0
    INPUT = 1
    OUTPUT = 2


class TensorLocation(_Named):
    DEVICE = 0
    HOST = 1


class DeviceType(_Named):
    GPU = 0
    DLA = 1


class AllocatorFlag(_Named):
    RESIZABLE = 0


class SeekPosition(_Named):
    SET = 0
    CUR = 1
    END = 2


class PluginCapabilityType(_Named):
    CORE = 0
    BUILD = 1
    RUNTIME = 2


class DimensionOperation(_Named):
    SUM = 0
    PROD = 1
    MAX = 2
    MIN = 3
    SUB = 4
    EQUAL = 5
    LESS = 6
    FLOOR_DIV = 7
    CEIL_DIV = 8


class TensorRTPhase(_Named):
    BUILD = 0
    RUNTIME = 1


class OnnxParserFlag(_Named):
    NATIVE_INSTANCENORM = 0


class ErrorCode(_Named):
    SUCCESS = 0
    INTERNAL_ERROR = 1
    MEM_ALLOC_FAILED = 2
    MODEL_DESERIALIZE_FAILED = 3
    INVALID_VALUE = 4
    INVALID_GRAPH = 5
    INVALID_NODE = 6
    UNSUPPORTED_GRAPH = 7
    UNSUPPORTED_NODE = 8
