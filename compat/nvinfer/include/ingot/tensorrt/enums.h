// Written by compat/nvinfer/spec/generate.py. Change the tables there, and run it again.
#pragma once

#include <cstdint>

namespace nvinfer1 {

enum class APILanguage : std::int32_t { kCPP, kPYTHON };

enum class ActivationType : std::int32_t {
  kRELU,
  kSIGMOID,
  kTANH,
  kLEAKY_RELU,
  kELU,
  kSELU,
  kSOFTSIGN,
  kSOFTPLUS,
  kCLIP,
  kHARD_SIGMOID,
  kSCALED_TANH,
  kTHRESHOLDED_RELU,
  kGELU_ERF,
  kGELU_TANH
};

enum class AllocatorFlag : std::int32_t { kRESIZABLE };

enum class AttentionIOForm : std::int32_t { kPADDED_BHND, kPACKED_NHD };

enum class AttentionNormalizationOp : std::int32_t { kNONE, kSOFTMAX };

enum class BoundingBoxFormat : std::int32_t { kCORNER_PAIRS, kCENTER_SIZES };

enum class BuilderFlag : std::int32_t {
  kFP16,
  kINT8,
  kDEBUG,
  kGPU_FALLBACK,
  kREFIT,
  kDISABLE_TIMING_CACHE,
  kTF32,
  kSPARSE_WEIGHTS,
  kSAFETY_SCOPE,
  kOBEY_PRECISION_CONSTRAINTS,
  kPREFER_PRECISION_CONSTRAINTS,
  kDIRECT_IO,
  kREJECT_EMPTY_ALGORITHMS,
  kVERSION_COMPATIBLE,
  kEXCLUDE_LEAN_RUNTIME,
  kFP8,
  kERROR_ON_TIMING_CACHE_MISS,
  kBF16,
  kDISABLE_COMPILATION_CACHE,
  kSTRIP_PLAN,
  kREFIT_IDENTICAL,
  kWEIGHT_STREAMING,
  kINT4,
  kREFIT_INDIVIDUAL,
  kSTRICT_NANS,
  kMONITOR_MEMORY,
  kFP4,
  kEDITABLE_TIMING_CACHE,
  kDISTRIBUTIVE_INDEPENDENCE,
  kSTRICT_TYPES,
  kENABLE_TACTIC_HEURISTIC,
  kWEIGHTLESS = kSTRIP_PLAN
};

enum class CalibrationAlgoType : std::int32_t {
  kLEGACY_CALIBRATION,
  kENTROPY_CALIBRATION,
  kENTROPY_CALIBRATION_2,
  kMINMAX_CALIBRATION
};

enum class CausalMaskKind : std::int32_t { kNONE, kUPPER_LEFT, kLOWER_RIGHT };

enum class CollectiveOperation : std::int32_t {
  kALL_REDUCE,
  kALL_GATHER,
  kBROADCAST,
  kREDUCE,
  kREDUCE_SCATTER,
  kALL_TO_ALL,
  kGATHER,
  kSCATTER
};

enum class CumulativeOperation : std::int32_t { kSUM };

enum class DataType : std::int32_t {
  kFLOAT,
  kHALF,
  kINT8,
  kINT32,
  kBOOL,
  kUINT8,
  kFP8,
  kBF16,
  kINT64,
  kINT4,
  kFP4,
  kE8M0
};

enum class DeviceType : std::int32_t { kGPU, kDLA };

enum class DimensionOperation : std::int32_t {
  kSUM,
  kPROD,
  kMAX,
  kMIN,
  kSUB,
  kEQUAL,
  kLESS,
  kFLOOR_DIV,
  kCEIL_DIV
};

enum class DimensionType : std::int32_t { kSPATIAL, kCHANNEL, kINDEX, kSEQUENCE };

enum class ElementWiseOperation : std::int32_t {
  kSUM,
  kPROD,
  kMAX,
  kMIN,
  kSUB,
  kDIV,
  kPOW,
  kFLOOR_DIV,
  kAND,
  kOR,
  kXOR,
  kEQUAL,
  kGREATER,
  kLESS
};

enum class EngineCapability : std::int32_t {
  kSTANDARD,
  kSAFETY,
  kDLA_STANDALONE,
  kDEFAULT = kSTANDARD,
  kSAFE_GPU = kSAFETY,
  kSAFE_DLA = kDLA_STANDALONE
};

enum class EngineStat : std::int32_t { kTOTAL_WEIGHTS_SIZE, kSTRIPPED_WEIGHTS_SIZE };

enum class ErrorCode : std::int32_t {
  kSUCCESS,
  kUNSPECIFIED_ERROR,
  kINTERNAL_ERROR,
  kINVALID_ARGUMENT,
  kINVALID_CONFIG,
  kFAILED_ALLOCATION,
  kFAILED_INITIALIZATION,
  kFAILED_EXECUTION,
  kFAILED_COMPUTATION,
  kINVALID_STATE,
  kUNSUPPORTED_STATE
};

enum class ExecutionContextAllocationStrategy : std::int32_t { kSTATIC, kON_PROFILE_CHANGE, kUSER_MANAGED };

enum class FillOperation : std::int32_t { kLINSPACE, kRANDOM_UNIFORM, kRANDOM_NORMAL };

enum class GatherMode : std::int32_t { kDEFAULT, kELEMENT, kND };

enum class HardwareCompatibilityLevel : std::int32_t { kNONE, kAMPERE_PLUS, kSAME_COMPUTE_CAPABILITY };

enum class InterpolationMode : std::int32_t { kNEAREST, kLINEAR, kCUBIC };

enum class KVCacheMode : std::int32_t { kLINEAR };

enum class LayerInformationFormat : std::int32_t { kONELINE, kJSON };

enum class LayerType : std::int32_t {
  kCONVOLUTION,
  kCAST,
  kACTIVATION,
  kPOOLING,
  kLRN,
  kSCALE,
  kSOFTMAX,
  kDECONVOLUTION,
  kCONCATENATION,
  kELEMENTWISE,
  kPLUGIN,
  kUNARY,
  kPADDING,
  kSHUFFLE,
  kREDUCE,
  kTOPK,
  kGATHER,
  kMATRIX_MULTIPLY,
  kRAGGED_SOFTMAX,
  kCONSTANT,
  kIDENTITY,
  kPLUGIN_V2,
  kSLICE,
  kSHAPE,
  kPARAMETRIC_RELU,
  kRESIZE,
  kTRIP_LIMIT,
  kRECURRENCE,
  kITERATOR,
  kLOOP_OUTPUT,
  kSELECT,
  kFILL,
  kQUANTIZE,
  kDEQUANTIZE,
  kCONDITION,
  kCONDITIONAL_INPUT,
  kCONDITIONAL_OUTPUT,
  kSCATTER,
  kEINSUM,
  kASSERTION,
  kONE_HOT,
  kNON_ZERO,
  kGRID_SAMPLE,
  kNMS,
  kREVERSE_SEQUENCE,
  kNORMALIZATION,
  kPLUGIN_V3,
  kSQUEEZE,
  kUNSQUEEZE,
  kCUMULATIVE,
  kDYNAMIC_QUANTIZE,
  kATTENTION_INPUT,
  kATTENTION_OUTPUT,
  kROTARY_EMBEDDING,
  kKVCACHE_UPDATE,
  kMOE,
  kDIST_COLLECTIVE,
  kFULLY_CONNECTED = 100,
  kRNN_V2,
  kKV_CACHE_UPDATE = kKVCACHE_UPDATE
};

enum class LoopOutput : std::int32_t { kLAST_VALUE, kCONCATENATE, kREVERSE };

enum class MatrixOperation : std::int32_t { kNONE, kTRANSPOSE, kVECTOR };

enum class MemoryPoolType : std::int32_t {
  kWORKSPACE,
  kDLA_MANAGED_SRAM,
  kDLA_LOCAL_DRAM,
  kDLA_GLOBAL_DRAM,
  kTACTIC_DRAM,
  kTACTIC_SHARED_MEMORY
};

enum class MoEActType : std::int32_t { kNONE, kSILU };

enum class NetworkDefinitionCreationFlag : std::int32_t {
  kEXPLICIT_BATCH,
  kSTRONGLY_TYPED,
  kPREFER_JIT_PYTHON_PLUGINS,
  kPREFER_AOT_PYTHON_PLUGINS,
  kEXPLICIT_PRECISION = kSTRONGLY_TYPED
};

enum class OptProfileSelector : std::int32_t { kMIN, kOPT, kMAX };

enum class PaddingMode : std::int32_t {
  kEXPLICIT_ROUND_DOWN,
  kEXPLICIT_ROUND_UP,
  kSAME_UPPER,
  kSAME_LOWER,
  kCAFFE_ROUND_DOWN,
  kCAFFE_ROUND_UP
};

enum class PluginCapabilityType : std::int32_t { kCORE, kBUILD, kRUNTIME };

enum class PluginCreatorVersion : std::int32_t { kV1, kV1_PYTHON = 64 };

enum class PluginFieldType : std::int32_t {
  kFLOAT16,
  kFLOAT32,
  kFLOAT64,
  kINT8,
  kINT16,
  kINT32,
  kCHAR,
  kDIMS,
  kUNKNOWN,
  kBF16,
  kINT64,
  kFP8,
  kINT4,
  kFP4
};

enum class PoolingType : std::int32_t { kMAX, kAVERAGE, kMAX_AVERAGE_BLEND };

enum class PreviewFeature : std::int32_t {
  kPROFILE_SHARING_0806,
  kALIASED_PLUGIN_IO_10_03,
  kRUNTIME_ACTIVATION_RESIZE_10_10,
  kFASTER_DYNAMIC_SHAPES_0805,
  kDISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805,
  kMULTIDEVICE_RUNTIME_10_16
};

enum class ProfilingVerbosity : std::int32_t {
  kLAYER_NAMES_ONLY,
  kNONE,
  kDETAILED,
  kDEFAULT = kLAYER_NAMES_ONLY,
  kVERBOSE = kDETAILED
};

enum class QuantizationFlag : std::int32_t { kCALIBRATE_BEFORE_FUSION };

enum class RNNDirection : std::int32_t { kUNIDIRECTION, kBIDIRECTION };

enum class RNNGateType : std::int32_t { kINPUT, kOUTPUT, kFORGET, kUPDATE, kRESET, kCELL, kHIDDEN };

enum class RNNInputMode : std::int32_t { kLINEAR, kSKIP };

enum class RNNOperation : std::int32_t { kRELU, kTANH, kLSTM, kGRU };

enum class ReduceOperation : std::int32_t { kSUM, kPROD, kMAX, kMIN, kAVG, kNONE };

enum class ResizeCoordinateTransformation : std::int32_t { kALIGN_CORNERS, kASYMMETRIC, kHALF_PIXEL };

enum class ResizeRoundMode : std::int32_t { kHALF_UP, kHALF_DOWN, kFLOOR, kCEIL };

enum class ResizeSelector : std::int32_t { kFORMULA, kUPPER };

enum class RuntimePlatform : std::int32_t { kSAME_AS_BUILD, kWINDOWS_AMD64 };

enum class SampleMode : std::int32_t {
  kSTRICT_BOUNDS,
  kWRAP,
  kCLAMP,
  kFILL,
  kREFLECT,
  kDEFAULT = kSTRICT_BOUNDS
};

enum class ScaleMode : std::int32_t { kUNIFORM, kCHANNEL, kELEMENTWISE };

enum class ScatterMode : std::int32_t { kELEMENT, kND };

enum class SeekPosition : std::int32_t { kSET, kCUR, kEND };

enum class SerializationFlag : std::int32_t { kEXCLUDE_WEIGHTS, kEXCLUDE_LEAN_RUNTIME, kINCLUDE_REFIT };

enum class TacticSource : std::int32_t {
  kCUBLAS,
  kCUBLAS_LT,
  kCUDNN,
  kEDGE_MASK_CONVOLUTIONS,
  kJIT_CONVOLUTIONS
};

enum class TempfileControlFlag : std::int32_t { kALLOW_IN_MEMORY_FILES, kALLOW_TEMPORARY_FILES };

enum class TensorFormat : std::int32_t {
  kLINEAR,
  kCHW2,
  kHWC8,
  kCHW4,
  kCHW16,
  kCHW32,
  kDHWC8,
  kCDHW32,
  kHWC,
  kDLA_LINEAR,
  kDLA_HWC4,
  kHWC16,
  kDHWC,
  kNCHW = kLINEAR,
  kNC2HW2 = kCHW2,
  kNHWC8 = kHWC8
};

enum class TensorIOMode : std::int32_t { kNONE, kINPUT, kOUTPUT };

enum class TensorLocation : std::int32_t { kDEVICE, kHOST };

enum class TensorRTPhase : std::int32_t { kBUILD, kRUNTIME };

enum class TilingOptimizationLevel : std::int32_t { kNONE, kFAST, kMODERATE, kFULL };

enum class TopKOperation : std::int32_t { kMAX, kMIN };

enum class TripLimit : std::int32_t { kCOUNT, kWHILE };

enum class UnaryOperation : std::int32_t {
  kEXP,
  kLOG,
  kSQRT,
  kRECIP,
  kABS,
  kNEG,
  kSIN,
  kCOS,
  kTAN,
  kSINH,
  kCOSH,
  kASIN,
  kACOS,
  kATAN,
  kASINH,
  kACOSH,
  kATANH,
  kCEIL,
  kFLOOR,
  kERF,
  kNOT,
  kSIGN,
  kROUND,
  kISINF,
  kISNAN
};

enum class WeightsRole : std::int32_t { kKERNEL, kBIAS, kSHIFT, kSCALE, kCONSTANT, kANY };

template <class Enum>
constexpr std::int32_t EnumMax() noexcept;

template <>
constexpr std::int32_t EnumMax<APILanguage>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<ActivationType>() noexcept {
  return 14;
}
template <>
constexpr std::int32_t EnumMax<AllocatorFlag>() noexcept {
  return 1;
}
template <>
constexpr std::int32_t EnumMax<AttentionIOForm>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<AttentionNormalizationOp>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<BoundingBoxFormat>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<BuilderFlag>() noexcept {
  return 31;
}
template <>
constexpr std::int32_t EnumMax<CalibrationAlgoType>() noexcept {
  return 4;
}
template <>
constexpr std::int32_t EnumMax<CausalMaskKind>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<CollectiveOperation>() noexcept {
  return 8;
}
template <>
constexpr std::int32_t EnumMax<CumulativeOperation>() noexcept {
  return 1;
}
template <>
constexpr std::int32_t EnumMax<DataType>() noexcept {
  return 12;
}
template <>
constexpr std::int32_t EnumMax<DeviceType>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<DimensionOperation>() noexcept {
  return 9;
}
template <>
constexpr std::int32_t EnumMax<DimensionType>() noexcept {
  return 4;
}
template <>
constexpr std::int32_t EnumMax<ElementWiseOperation>() noexcept {
  return 14;
}
template <>
constexpr std::int32_t EnumMax<EngineCapability>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<EngineStat>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<ErrorCode>() noexcept {
  return 11;
}
template <>
constexpr std::int32_t EnumMax<ExecutionContextAllocationStrategy>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<FillOperation>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<GatherMode>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<HardwareCompatibilityLevel>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<InterpolationMode>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<KVCacheMode>() noexcept {
  return 1;
}
template <>
constexpr std::int32_t EnumMax<LayerInformationFormat>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<LayerType>() noexcept {
  return 58;
}
template <>
constexpr std::int32_t EnumMax<LoopOutput>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<MatrixOperation>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<MemoryPoolType>() noexcept {
  return 6;
}
template <>
constexpr std::int32_t EnumMax<MoEActType>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<NetworkDefinitionCreationFlag>() noexcept {
  return 4;
}
template <>
constexpr std::int32_t EnumMax<OptProfileSelector>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<PaddingMode>() noexcept {
  return 6;
}
template <>
constexpr std::int32_t EnumMax<PluginCapabilityType>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<PluginCreatorVersion>() noexcept {
  return 1;
}
template <>
constexpr std::int32_t EnumMax<PluginFieldType>() noexcept {
  return 14;
}
template <>
constexpr std::int32_t EnumMax<PoolingType>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<PreviewFeature>() noexcept {
  return 6;
}
template <>
constexpr std::int32_t EnumMax<ProfilingVerbosity>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<QuantizationFlag>() noexcept {
  return 1;
}
template <>
constexpr std::int32_t EnumMax<RNNDirection>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<RNNGateType>() noexcept {
  return 7;
}
template <>
constexpr std::int32_t EnumMax<RNNInputMode>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<RNNOperation>() noexcept {
  return 4;
}
template <>
constexpr std::int32_t EnumMax<ReduceOperation>() noexcept {
  return 6;
}
template <>
constexpr std::int32_t EnumMax<ResizeCoordinateTransformation>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<ResizeRoundMode>() noexcept {
  return 4;
}
template <>
constexpr std::int32_t EnumMax<ResizeSelector>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<RuntimePlatform>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<SampleMode>() noexcept {
  return 5;
}
template <>
constexpr std::int32_t EnumMax<ScaleMode>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<ScatterMode>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<SeekPosition>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<SerializationFlag>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<TacticSource>() noexcept {
  return 5;
}
template <>
constexpr std::int32_t EnumMax<TempfileControlFlag>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<TensorFormat>() noexcept {
  return 13;
}
template <>
constexpr std::int32_t EnumMax<TensorIOMode>() noexcept {
  return 3;
}
template <>
constexpr std::int32_t EnumMax<TensorLocation>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<TensorRTPhase>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<TilingOptimizationLevel>() noexcept {
  return 4;
}
template <>
constexpr std::int32_t EnumMax<TopKOperation>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<TripLimit>() noexcept {
  return 2;
}
template <>
constexpr std::int32_t EnumMax<UnaryOperation>() noexcept {
  return 25;
}
template <>
constexpr std::int32_t EnumMax<WeightsRole>() noexcept {
  return 6;
}

}  // namespace nvinfer1

namespace nvonnxparser {

enum class ErrorCode : std::int32_t {
  kSUCCESS,
  kINTERNAL_ERROR,
  kMEM_ALLOC_FAILED,
  kMODEL_DESERIALIZE_FAILED,
  kINVALID_VALUE,
  kINVALID_GRAPH,
  kINVALID_NODE,
  kUNSUPPORTED_GRAPH,
  kUNSUPPORTED_NODE,
  kUNSUPPORTED_NODE_ATTR,
  kUNSUPPORTED_NODE_INPUT,
  kUNSUPPORTED_NODE_DATATYPE,
  kUNSUPPORTED_NODE_DYNAMIC,
  kUNSUPPORTED_NODE_SHAPE,
  kREFIT_FAILED
};

enum class OnnxParserFlag : std::int32_t {
  kNATIVE_INSTANCENORM,
  kENABLE_UINT8_AND_ASYMMETRIC_QUANTIZATION_DLA,
  kREPORT_CAPABILITY_DLA,
  kENABLE_PLUGIN_OVERRIDE,
  kADJUST_FOR_DLA
};

}  // namespace nvonnxparser
