// The types of TensorRT's interface that are the same in all its generations. Where generations number an
// enum differently, the numbers are those of the tenth.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <vector>

#include "ingot/tensorrt/enums.h"
#include "ingot/tensorrt/text.h"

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
using Log = std::function<void(int severity, const Text& message)>;
constexpr int kError = 1;
constexpr int kWarning = 2;
constexpr int kInfo = 3;

// The headers throw and catch only through these, so that a program may be compiled without exceptions.
[[noreturn]] INGOT_TRT_API void fail(const Text& message);
// Runs `work`, and gives what it throws to `handle`. That returns whether to throw it on.
INGOT_TRT_API void catching(void (*work)(const void*), const void* work_state,
                            bool (*handle)(const void*, const std::exception&), const void* handle_state);

template <class Work, class Handle>
void catching(const Work& work, const Handle& handle) {
  catching([](const void* state) { (*static_cast<const Work*>(state))(); }, &work,
           [](const void* state, const std::exception& error) {
             return (*static_cast<const Handle*>(state))(error);
           },
           &handle);
}

// The number of an nvinfer1::ErrorCode.
INGOT_TRT_API int error_code_of(const std::exception& error);
// That of an nvonnxparser::ErrorCode.
INGOT_TRT_API int parser_code_of(const std::exception& error);
// Empty unless the message of the parser's error begins by naming a node.
struct NodeOfError {
  Text name;
  Text op;
};
INGOT_TRT_API NodeOfError node_of_error(const Text& message);
INGOT_TRT_API int element_size(nvinfer1::DataType type);

}  // namespace trt
}  // namespace ingot
