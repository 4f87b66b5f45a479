"""TensorRT's Python interface, on Ingot. Ingot is not NVIDIA's; see docs/guides/from-tensorrt.md.

import ingot.tensorrt as trt

INGOT_TENSORRT_MAJOR chooses the generation: 7, 8, 10 or 11. The default is 10.
"""

import sys

from ingot.tensorrt import enums, generation
from ingot.tensorrt import plugin as plugin
from ingot.tensorrt.basics import Dims as Dims
from ingot.tensorrt.basics import Dims2 as Dims2
from ingot.tensorrt.basics import Dims3 as Dims3
from ingot.tensorrt.basics import Dims4 as Dims4
from ingot.tensorrt.basics import DimsHW as DimsHW
from ingot.tensorrt.basics import IHostMemory as IHostMemory
from ingot.tensorrt.basics import Permutation as Permutation
from ingot.tensorrt.basics import Weights as Weights
from ingot.tensorrt.basics import nptype as nptype
from ingot.tensorrt.basics import volume as volume
from ingot.tensorrt.builder import Builder as Builder
from ingot.tensorrt.callbacks import IAlgorithmSelector as IAlgorithmSelector
from ingot.tensorrt.callbacks import IDebugListener as IDebugListener
from ingot.tensorrt.callbacks import IErrorRecorder as IErrorRecorder
from ingot.tensorrt.callbacks import IGpuAllocator as IGpuAllocator
from ingot.tensorrt.callbacks import IGpuAsyncAllocator as IGpuAsyncAllocator
from ingot.tensorrt.callbacks import IInt8Calibrator as IInt8Calibrator
from ingot.tensorrt.callbacks import IInt8EntropyCalibrator as IInt8EntropyCalibrator
from ingot.tensorrt.callbacks import IInt8EntropyCalibrator2 as IInt8EntropyCalibrator2
from ingot.tensorrt.callbacks import IInt8LegacyCalibrator as IInt8LegacyCalibrator
from ingot.tensorrt.callbacks import IInt8MinMaxCalibrator as IInt8MinMaxCalibrator
from ingot.tensorrt.callbacks import ILogger as ILogger
from ingot.tensorrt.callbacks import InterfaceInfo as InterfaceInfo
from ingot.tensorrt.callbacks import IOutputAllocator as IOutputAllocator
from ingot.tensorrt.callbacks import IProfiler as IProfiler
from ingot.tensorrt.callbacks import IProgressMonitor as IProgressMonitor
from ingot.tensorrt.callbacks import IStreamReader as IStreamReader
from ingot.tensorrt.callbacks import IStreamReaderV2 as IStreamReaderV2
from ingot.tensorrt.callbacks import IStreamWriter as IStreamWriter
from ingot.tensorrt.callbacks import Logger as Logger
from ingot.tensorrt.callbacks import Profiler as Profiler
from ingot.tensorrt.config import IBuilderConfig as IBuilderConfig
from ingot.tensorrt.config import IOptimizationProfile as IOptimizationProfile
from ingot.tensorrt.config import ITimingCache as ITimingCache
from ingot.tensorrt.context import IExecutionContext as IExecutionContext
from ingot.tensorrt.engine import EngineInspector as EngineInspector
from ingot.tensorrt.engine import ICudaEngine as ICudaEngine
from ingot.tensorrt.engine import IRuntimeConfig as IRuntimeConfig
from ingot.tensorrt.engine import ISerializationConfig as ISerializationConfig
from ingot.tensorrt.engine import Runtime as Runtime
from ingot.tensorrt.enums import *  # noqa: F403
from ingot.tensorrt.layer import ILayer as ILayer
from ingot.tensorrt.layer import ITensor as ITensor
from ingot.tensorrt.layer_bases import IIfConditionalBoundaryLayer as IIfConditionalBoundaryLayer
from ingot.tensorrt.layer_bases import ILoopBoundaryLayer as ILoopBoundaryLayer
from ingot.tensorrt.layer_bases import IPluginV2Layer as IPluginV2Layer
from ingot.tensorrt.layer_bases import IPluginV3Layer as IPluginV3Layer
from ingot.tensorrt.layers import *  # noqa: F403
from ingot.tensorrt.network import IIfConditional as IIfConditional
from ingot.tensorrt.network import ILoop as ILoop
from ingot.tensorrt.network import INetworkDefinition as INetworkDefinition
from ingot.tensorrt.parser import OnnxParser as OnnxParser
from ingot.tensorrt.parser import ParserError as ParserError
from ingot.tensorrt.plugin_types import *  # noqa: F403
from ingot.tensorrt.plugins import IPluginRegistry as IPluginRegistry
from ingot.tensorrt.plugins import get_builder_plugin_registry as get_builder_plugin_registry
from ingot.tensorrt.plugins import get_plugin_registry as get_plugin_registry
from ingot.tensorrt.plugins import init_libnvinfer_plugins as init_libnvinfer_plugins
from ingot.tensorrt.refitter import OnnxParserRefitter as OnnxParserRefitter
from ingot.tensorrt.refitter import Refitter as Refitter

__version__ = generation.VERSION

if generation.MAJOR >= 11:
    del IAlgorithmSelector, IInt8Calibrator, IInt8EntropyCalibrator, IInt8EntropyCalibrator2
    del IInt8LegacyCalibrator, IInt8MinMaxCalibrator

# Programs also name the classes through TensorRT's inner module.
tensorrt = sys.modules[__name__]

ResizeMode = enums.InterpolationMode
SliceMode = enums.SampleMode

float32 = enums.DataType.FLOAT
float16 = enums.DataType.HALF
bfloat16 = enums.DataType.BF16
fp8 = enums.DataType.FP8
fp4 = enums.DataType.FP4
int4 = enums.DataType.INT4
int8 = enums.DataType.INT8
int32 = enums.DataType.INT32
int64 = enums.DataType.INT64
uint8 = enums.DataType.UINT8
bool = enums.DataType.BOOL
