// The types of TensorRT's interface that are the same in all its generations. Where generations number an
// enum differently, the numbers are those of the tenth.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <vector>

#define INGOT_TRT_API __attribute__((visibility("default")))

namespace nvinfer1 {

// clang-format off
enum class DataType : std::int32_t {
  kFLOAT, kHALF, kINT8, kINT32, kBOOL, kUINT8, kFP8, kBF16, kINT64, kINT4, kFP4, kE8M0
};

enum class LayerType : std::int32_t {
  kCONVOLUTION, kCAST, kACTIVATION, kPOOLING, kLRN, kSCALE, kSOFTMAX, kDECONVOLUTION, kCONCATENATION,
  kELEMENTWISE, kPLUGIN, kUNARY, kPADDING, kSHUFFLE, kREDUCE, kTOPK, kGATHER, kMATRIX_MULTIPLY, kRAGGED_SOFTMAX,
  kCONSTANT, kIDENTITY, kPLUGIN_V2, kSLICE, kSHAPE, kPARAMETRIC_RELU, kRESIZE, kTRIP_LIMIT, kRECURRENCE,
  kITERATOR, kLOOP_OUTPUT, kSELECT, kFILL, kQUANTIZE, kDEQUANTIZE, kCONDITION, kCONDITIONAL_INPUT,
  kCONDITIONAL_OUTPUT, kSCATTER, kEINSUM, kASSERTION, kONE_HOT, kNON_ZERO, kGRID_SAMPLE, kNMS,
  kREVERSE_SEQUENCE, kNORMALIZATION, kPLUGIN_V3, kSQUEEZE, kUNSQUEEZE, kCUMULATIVE,
  kFULLY_CONNECTED = 100, kRNN_V2
};

enum class ActivationType : std::int32_t {
  kRELU, kSIGMOID, kTANH, kLEAKY_RELU, kELU, kSELU, kSOFTSIGN, kSOFTPLUS, kCLIP, kHARD_SIGMOID, kSCALED_TANH,
  kTHRESHOLDED_RELU, kGELU_ERF, kGELU_TANH
};
enum class ElementWiseOperation : std::int32_t {
  kSUM, kPROD, kMAX, kMIN, kSUB, kDIV, kPOW, kFLOOR_DIV, kAND, kOR, kXOR, kEQUAL, kGREATER, kLESS
};
enum class UnaryOperation : std::int32_t {
  kEXP, kLOG, kSQRT, kRECIP, kABS, kNEG, kSIN, kCOS, kTAN, kSINH, kCOSH, kASIN, kACOS, kATAN, kASINH, kACOSH,
  kATANH, kCEIL, kFLOOR, kERF, kNOT, kSIGN, kROUND, kISINF, kISNAN
};
enum class PaddingMode : std::int32_t {
  kEXPLICIT_ROUND_DOWN, kEXPLICIT_ROUND_UP, kSAME_UPPER, kSAME_LOWER, kCAFFE_ROUND_DOWN, kCAFFE_ROUND_UP
};
enum class SampleMode : std::int32_t { kSTRICT_BOUNDS, kWRAP, kCLAMP, kFILL, kREFLECT, kDEFAULT = kSTRICT_BOUNDS };
enum class PoolingType : std::int32_t { kMAX, kAVERAGE, kMAX_AVERAGE_BLEND };
enum class ScaleMode : std::int32_t { kUNIFORM, kCHANNEL, kELEMENTWISE };
enum class ReduceOperation : std::int32_t { kSUM, kPROD, kMAX, kMIN, kAVG };
enum class MatrixOperation : std::int32_t { kNONE, kTRANSPOSE, kVECTOR };
enum class TopKOperation : std::int32_t { kMAX, kMIN };
enum class GatherMode : std::int32_t { kDEFAULT, kELEMENT, kND };
enum class ScatterMode : std::int32_t { kELEMENT, kND };
enum class FillOperation : std::int32_t { kLINSPACE, kRANDOM_UNIFORM, kRANDOM_NORMAL };
enum class InterpolationMode : std::int32_t { kNEAREST, kLINEAR, kCUBIC };
enum class ResizeCoordinateTransformation : std::int32_t { kALIGN_CORNERS, kASYMMETRIC, kHALF_PIXEL };
enum class ResizeSelector : std::int32_t { kFORMULA, kUPPER };
enum class ResizeRoundMode : std::int32_t { kHALF_UP, kHALF_DOWN, kFLOOR, kCEIL };
enum class LoopOutput : std::int32_t { kLAST_VALUE, kCONCATENATE, kREVERSE };
enum class CumulativeOperation : std::int32_t { kSUM };
enum class TripLimit : std::int32_t { kCOUNT, kWHILE };
enum class WeightsRole : std::int32_t { kKERNEL, kBIAS, kSHIFT, kSCALE, kCONSTANT, kANY };

enum class BuilderFlag : std::int32_t {
  kFP16, kINT8, kDEBUG, kGPU_FALLBACK, kREFIT, kDISABLE_TIMING_CACHE, kTF32, kSPARSE_WEIGHTS, kSAFETY_SCOPE,
  kOBEY_PRECISION_CONSTRAINTS, kPREFER_PRECISION_CONSTRAINTS, kDIRECT_IO, kREJECT_EMPTY_ALGORITHMS,
  kVERSION_COMPATIBLE, kEXCLUDE_LEAN_RUNTIME, kFP8, kERROR_ON_TIMING_CACHE_MISS, kBF16,
  kDISABLE_COMPILATION_CACHE, kSTRIP_PLAN, kREFIT_IDENTICAL, kWEIGHT_STREAMING, kINT4, kREFIT_INDIVIDUAL,
  kSTRICT_NANS, kMONITOR_MEMORY, kFP4, kEDITABLE_TIMING_CACHE, kDISTRIBUTIVE_INDEPENDENCE,
  kSTRICT_TYPES, kENABLE_TACTIC_HEURISTIC, kWEIGHTLESS = kSTRIP_PLAN
};
enum class CalibrationAlgoType : std::int32_t {
  kLEGACY_CALIBRATION, kENTROPY_CALIBRATION, kENTROPY_CALIBRATION_2, kMINMAX_CALIBRATION
};
enum class OptProfileSelector : std::int32_t { kMIN, kOPT, kMAX };
enum class LayerInformationFormat : std::int32_t { kONELINE, kJSON };

enum class PluginFieldType : std::int32_t {
  kFLOAT16, kFLOAT32, kFLOAT64, kINT8, kINT16, kINT32, kCHAR, kDIMS, kUNKNOWN, kBF16, kINT64, kFP8, kINT4, kFP4
};
// clang-format on

class Weights {
 public:
  DataType type;
  void const* values;
  std::int64_t count;
};

}  // namespace nvinfer1

// What the C++ headers and the Python module share: TensorRT's behaviour over Ingot's public API, for every
// generation. It reports failure by throwing. It is not an interface for users.
namespace ingot {
namespace trt {

using Shape = std::vector<std::int64_t>;

// The severity is a number of ILogger::Severity.
using Log = std::function<void(int severity, const std::string& message)>;
constexpr int kError = 1;
constexpr int kWarning = 2;
constexpr int kInfo = 3;

// The number of an nvinfer1::ErrorCode.
INGOT_TRT_API int error_code_of(const std::exception& error);
// That of an nvonnxparser::ErrorCode.
INGOT_TRT_API int parser_code_of(const std::exception& error);
INGOT_TRT_API int element_size(nvinfer1::DataType type);

}  // namespace trt
}  // namespace ingot
