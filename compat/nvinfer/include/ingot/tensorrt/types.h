// The types of TensorRT's interface that are the same in all its generations. Where generations number an
// enum differently, the numbers are those of the tenth.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "ingot/tensorrt/enums.h"

#define INGOT_TRT_API __attribute__((visibility("default")))

namespace nvinfer1 {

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
// Empty unless the message of the parser's error begins by naming a node.
struct NodeOfError {
  std::string name;
  std::string op;
};
INGOT_TRT_API NodeOfError node_of_error(const std::string& message);
INGOT_TRT_API int element_size(nvinfer1::DataType type);

}  // namespace trt
}  // namespace ingot
