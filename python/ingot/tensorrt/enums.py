# Written by compat/nvinfer/spec/generate.py. Change the tables there, and run it again.
from ingot.tensorrt.enum_bases import Named, Sized
from ingot.tensorrt.generation import MAJOR

__all__ = [
    "APILanguage",
    "ActivationType",
    "AllocatorFlag",
    "AttentionIOForm",
    "AttentionNormalizationOp",
    "BoundingBoxFormat",
    "BuilderFlag",
    "CalibrationAlgoType",
    "CausalMaskKind",
    "CollectiveOperation",
    "CumulativeOperation",
    "DataType",
    "DeviceType",
    "DimensionOperation",
    "DimensionType",
    "ElementWiseOperation",
    "EngineCapability",
    "EngineStat",
    "ErrorCode",
    "ErrorCodeTRT",
    "ExecutionContextAllocationStrategy",
    "FillOperation",
    "GatherMode",
    "HardwareCompatibilityLevel",
    "InterpolationMode",
    "KVCacheMode",
    "LayerInformationFormat",
    "LayerType",
    "LoopOutput",
    "MatrixOperation",
    "MemoryPoolType",
    "MoEActType",
    "NetworkDefinitionCreationFlag",
    "OnnxParserFlag",
    "OptProfileSelector",
    "PaddingMode",
    "PluginCapabilityType",
    "PluginCreatorVersion",
    "PluginFieldType",
    "PoolingType",
    "PreviewFeature",
    "ProfilingVerbosity",
    "QuantizationFlag",
    "RNNDirection",
    "RNNGateType",
    "RNNInputMode",
    "RNNOperation",
    "ReduceOperation",
    "ResizeCoordinateTransformation",
    "ResizeRoundMode",
    "ResizeSelector",
    "RuntimePlatform",
    "SampleMode",
    "ScaleMode",
    "ScatterMode",
    "SeekPosition",
    "SerializationFlag",
    "TacticSource",
    "TempfileControlFlag",
    "TensorFormat",
    "TensorIOMode",
    "TensorLocation",
    "TensorRTPhase",
    "TilingOptimizationLevel",
    "TopKOperation",
    "TripLimit",
    "UnaryOperation",
    "WeightsRole",
]


class APILanguage(Named):
    CPP = 0
    PYTHON = 1


class ActivationType(Named):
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


class AllocatorFlag(Named):
    RESIZABLE = 0


class AttentionIOForm(Named):
    PADDED_BHND = 0
    PACKED_NHD = 1


class AttentionNormalizationOp(Named):
    NONE = 0
    SOFTMAX = 1


class BoundingBoxFormat(Named):
    CORNER_PAIRS = 0
    CENTER_SIZES = 1


class BuilderFlag(Named):
    DEBUG = 2
    GPU_FALLBACK = 3
    REFIT = 4
    DISABLE_TIMING_CACHE = 5
    TF32 = 6
    SPARSE_WEIGHTS = 7
    SAFETY_SCOPE = 8
    DIRECT_IO = 11
    VERSION_COMPATIBLE = 13
    EXCLUDE_LEAN_RUNTIME = 14
    ERROR_ON_TIMING_CACHE_MISS = 16
    DISABLE_COMPILATION_CACHE = 18
    STRIP_PLAN = 19
    REFIT_IDENTICAL = 20
    WEIGHT_STREAMING = 21
    REFIT_INDIVIDUAL = 23
    STRICT_NANS = 24
    MONITOR_MEMORY = 25
    EDITABLE_TIMING_CACHE = 27
    DISTRIBUTIVE_INDEPENDENCE = 28
    ENABLE_TACTIC_HEURISTIC = 30
    if MAJOR <= 10:
        FP16 = 0
        INT8 = 1
        OBEY_PRECISION_CONSTRAINTS = 9
        PREFER_PRECISION_CONSTRAINTS = 10
        REJECT_EMPTY_ALGORITHMS = 12
        FP8 = 15
        BF16 = 17
        INT4 = 22
        FP4 = 26
        STRICT_TYPES = 29
        WEIGHTLESS = STRIP_PLAN


class CalibrationAlgoType(Named):
    LEGACY_CALIBRATION = 0
    ENTROPY_CALIBRATION = 1
    ENTROPY_CALIBRATION_2 = 2
    MINMAX_CALIBRATION = 3


class CausalMaskKind(Named):
    NONE = 0
    UPPER_LEFT = 1
    LOWER_RIGHT = 2


class CollectiveOperation(Named):
    ALL_REDUCE = 0
    ALL_GATHER = 1
    BROADCAST = 2
    REDUCE = 3
    REDUCE_SCATTER = 4
    ALL_TO_ALL = 5
    GATHER = 6
    SCATTER = 7


class CumulativeOperation(Named):
    SUM = 0


class DataType(Sized):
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


class DeviceType(Named):
    GPU = 0
    DLA = 1


class DimensionOperation(Named):
    SUM = 0
    PROD = 1
    MAX = 2
    MIN = 3
    SUB = 4
    EQUAL = 5
    LESS = 6
    FLOOR_DIV = 7
    CEIL_DIV = 8


class DimensionType(Named):
    SPATIAL = 0
    CHANNEL = 1
    INDEX = 2
    SEQUENCE = 3


class ElementWiseOperation(Named):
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


class EngineCapability(Named):
    STANDARD = 0
    SAFETY = 1
    DLA_STANDALONE = 2
    DEFAULT = STANDARD
    SAFE_GPU = SAFETY
    SAFE_DLA = DLA_STANDALONE


class EngineStat(Named):
    TOTAL_WEIGHTS_SIZE = 0
    STRIPPED_WEIGHTS_SIZE = 1


class ErrorCode(Named):
    SUCCESS = 0
    INTERNAL_ERROR = 1
    MEM_ALLOC_FAILED = 2
    MODEL_DESERIALIZE_FAILED = 3
    INVALID_VALUE = 4
    INVALID_GRAPH = 5
    INVALID_NODE = 6
    UNSUPPORTED_GRAPH = 7
    UNSUPPORTED_NODE = 8
    UNSUPPORTED_NODE_ATTR = 9
    UNSUPPORTED_NODE_INPUT = 10
    UNSUPPORTED_NODE_DATATYPE = 11
    UNSUPPORTED_NODE_DYNAMIC = 12
    UNSUPPORTED_NODE_SHAPE = 13
    REFIT_FAILED = 14


class ErrorCodeTRT(Named):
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


class ExecutionContextAllocationStrategy(Named):
    STATIC = 0
    ON_PROFILE_CHANGE = 1
    USER_MANAGED = 2


class FillOperation(Named):
    LINSPACE = 0
    RANDOM_UNIFORM = 1
    RANDOM_NORMAL = 2


class GatherMode(Named):
    DEFAULT = 0
    ELEMENT = 1
    ND = 2


class HardwareCompatibilityLevel(Named):
    NONE = 0
    AMPERE_PLUS = 1
    SAME_COMPUTE_CAPABILITY = 2


class InterpolationMode(Named):
    NEAREST = 0
    LINEAR = 1
    CUBIC = 2


class KVCacheMode(Named):
    LINEAR = 0


class LayerInformationFormat(Named):
    ONELINE = 0
    JSON = 1


class LayerType(Named):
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
    DYNAMIC_QUANTIZE = 50
    ATTENTION_INPUT = 51
    ATTENTION_OUTPUT = 52
    ROTARY_EMBEDDING = 53
    KVCACHE_UPDATE = 54
    MOE = 55
    DIST_COLLECTIVE = 56
    FULLY_CONNECTED = 100
    RNN_V2 = 101
    KV_CACHE_UPDATE = KVCACHE_UPDATE


class LoopOutput(Named):
    LAST_VALUE = 0
    CONCATENATE = 1
    REVERSE = 2


class MatrixOperation(Named):
    NONE = 0
    TRANSPOSE = 1
    VECTOR = 2


class MemoryPoolType(Named):
    WORKSPACE = 0
    DLA_MANAGED_SRAM = 1
    DLA_LOCAL_DRAM = 2
    DLA_GLOBAL_DRAM = 3
    TACTIC_DRAM = 4
    TACTIC_SHARED_MEMORY = 5


class MoEActType(Named):
    NONE = 0
    SILU = 1


class NetworkDefinitionCreationFlag(Named):
    STRONGLY_TYPED = 1
    PREFER_JIT_PYTHON_PLUGINS = 2
    PREFER_AOT_PYTHON_PLUGINS = 3
    if MAJOR <= 10:
        EXPLICIT_BATCH = 0
        EXPLICIT_PRECISION = STRONGLY_TYPED


class OnnxParserFlag(Named):
    NATIVE_INSTANCENORM = 0
    ENABLE_UINT8_AND_ASYMMETRIC_QUANTIZATION_DLA = 1
    REPORT_CAPABILITY_DLA = 2
    ENABLE_PLUGIN_OVERRIDE = 3
    ADJUST_FOR_DLA = 4


class OptProfileSelector(Named):
    MIN = 0
    OPT = 1
    MAX = 2


class PaddingMode(Named):
    EXPLICIT_ROUND_DOWN = 0
    EXPLICIT_ROUND_UP = 1
    SAME_UPPER = 2
    SAME_LOWER = 3
    CAFFE_ROUND_DOWN = 4
    CAFFE_ROUND_UP = 5


class PluginCapabilityType(Named):
    CORE = 0
    BUILD = 1
    RUNTIME = 2


class PluginCreatorVersion(Named):
    V1 = 0
    V1_PYTHON = 64


class PluginFieldType(Named):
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


class PoolingType(Named):
    MAX = 0
    AVERAGE = 1
    MAX_AVERAGE_BLEND = 2


class PreviewFeature(Named):
    ALIASED_PLUGIN_IO_10_03 = 1
    RUNTIME_ACTIVATION_RESIZE_10_10 = 2
    FASTER_DYNAMIC_SHAPES_0805 = 3
    DISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805 = 4
    if MAJOR <= 10:
        PROFILE_SHARING_0806 = 0
        MULTIDEVICE_RUNTIME_10_16 = 5


class ProfilingVerbosity(Named):
    LAYER_NAMES_ONLY = 0
    NONE = 1
    DETAILED = 2
    DEFAULT = LAYER_NAMES_ONLY
    VERBOSE = DETAILED


class QuantizationFlag(Named):
    CALIBRATE_BEFORE_FUSION = 0


class RNNDirection(Named):
    UNIDIRECTION = 0
    BIDIRECTION = 1


class RNNGateType(Named):
    INPUT = 0
    OUTPUT = 1
    FORGET = 2
    UPDATE = 3
    RESET = 4
    CELL = 5
    HIDDEN = 6


class RNNInputMode(Named):
    LINEAR = 0
    SKIP = 1


class RNNOperation(Named):
    RELU = 0
    TANH = 1
    LSTM = 2
    GRU = 3


class ReduceOperation(Named):
    SUM = 0
    PROD = 1
    MAX = 2
    MIN = 3
    AVG = 4
    NONE = 5


class ResizeCoordinateTransformation(Named):
    ALIGN_CORNERS = 0
    ASYMMETRIC = 1
    HALF_PIXEL = 2


class ResizeRoundMode(Named):
    HALF_UP = 0
    HALF_DOWN = 1
    FLOOR = 2
    CEIL = 3


class ResizeSelector(Named):
    FORMULA = 0
    UPPER = 1


class RuntimePlatform(Named):
    SAME_AS_BUILD = 0
    WINDOWS_AMD64 = 1


class SampleMode(Named):
    STRICT_BOUNDS = 0
    WRAP = 1
    CLAMP = 2
    FILL = 3
    REFLECT = 4
    DEFAULT = STRICT_BOUNDS


class ScaleMode(Named):
    UNIFORM = 0
    CHANNEL = 1
    ELEMENTWISE = 2


class ScatterMode(Named):
    ELEMENT = 0
    ND = 1


class SeekPosition(Named):
    SET = 0
    CUR = 1
    END = 2


class SerializationFlag(Named):
    EXCLUDE_WEIGHTS = 0
    EXCLUDE_LEAN_RUNTIME = 1
    INCLUDE_REFIT = 2


class TacticSource(Named):
    EDGE_MASK_CONVOLUTIONS = 3
    JIT_CONVOLUTIONS = 4
    if MAJOR <= 10:
        CUBLAS = 0
        CUBLAS_LT = 1
        CUDNN = 2


class TempfileControlFlag(Named):
    ALLOW_IN_MEMORY_FILES = 0
    ALLOW_TEMPORARY_FILES = 1


class TensorFormat(Named):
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
    NCHW = LINEAR
    NC2HW2 = CHW2
    NHWC8 = HWC8


class TensorIOMode(Named):
    NONE = 0
    INPUT = 1
    OUTPUT = 2


class TensorLocation(Named):
    DEVICE = 0
    HOST = 1


class TensorRTPhase(Named):
    BUILD = 0
    RUNTIME = 1


class TilingOptimizationLevel(Named):
    NONE = 0
    FAST = 1
    MODERATE = 2
    FULL = 3


class TopKOperation(Named):
    MAX = 0
    MIN = 1


class TripLimit(Named):
    COUNT = 0
    WHILE = 1


class UnaryOperation(Named):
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


class WeightsRole(Named):
    KERNEL = 0
    BIAS = 1
    SHIFT = 2
    SCALE = 3
    CONSTANT = 4
    ANY = 5
