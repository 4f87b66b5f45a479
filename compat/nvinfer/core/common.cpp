#include "common.h"

#include <algorithm>
#include <sstream>

namespace ingot::trt {
namespace {

// In the order of DataType.
constexpr DType kNativeTypes[] = {DType::f32,     DType::f16, DType::i8,       DType::i32,
                                  DType::boolean, DType::u8,  DType::f8e4m3fn, DType::bf16,
                                  DType::i64,     DType::i4,  DType::f4e2m1,   DType::f8e8m0};

}  // namespace

void throw_refusal(fmt::string_view pattern, fmt::format_args arguments) {
  throw Error(Code::bad_argument, fmt::vformat(pattern, arguments));
}

DType to_native(DataType type) {
  const auto number = static_cast<std::size_t>(type);
  if (number >= std::size(kNativeTypes)) refuse("{} is not a DataType", static_cast<int>(type));
  return kNativeTypes[number];
}

DataType from_native(DType type, int generation) {
  if (type == DType::i64 || type == DType::u64 || type == DType::u32)
    return generation < 10 ? DataType::kINT32 : DataType::kINT64;
  const auto* const found = std::ranges::find(kNativeTypes, type);
  if (found != std::end(kNativeTypes)) return static_cast<DataType>(found - kNativeTypes);
  return is_floating(type) ? DataType::kFLOAT : DataType::kINT32;
}

int element_size(DataType type) { return static_cast<int>(size_of(to_native(type))); }

void fail(const Text& message) { throw Error(Code::bad_argument, message); }

void catching(void (*work)(const void*), const void* work_state,
              bool (*handle)(const void*, const std::exception&), const void* handle_state) {
  try {
    work(work_state);
  } catch (const std::exception& error) {
    if (handle(handle_state, error)) throw;
  }
}

int error_code_of(const std::exception& error) {
  constexpr int kUnspecified = 1, kInternal = 2, kInvalidArgument = 3, kFailedAllocation = 5,
                kFailedInitialization = 6, kFailedExecution = 7, kUnsupported = 10;
  const auto* own = dynamic_cast<const Error*>(&error);
  if (own == nullptr)
    return dynamic_cast<const std::logic_error*>(&error) != nullptr ? kInvalidArgument : kUnspecified;
  switch (own->code()) {
    case Code::internal: return kInternal;
    case Code::out_of_memory: return kFailedAllocation;
    case Code::no_device: return kFailedInitialization;
    case Code::device: return kFailedExecution;
    case Code::unsupported: return kUnsupported;
    case Code::cancelled: return kUnspecified;
    default: return kInvalidArgument;
  }
}

NodeOfError node_of_error(const Text& message) {
  // "node 'conv1' (Conv): ..."
  constexpr std::string_view kStart = "node '", kMiddle = "' (", kEnd = "): ";
  const std::size_t middle = message.find(kMiddle);
  const std::size_t end = message.find(kEnd, middle);
  if (!message.starts_with(kStart) || end == std::string::npos) return {};
  const std::size_t op = middle + kMiddle.size();
  return {message.substr(kStart.size(), middle - kStart.size()), message.substr(op, end - op)};
}

int parser_code_of(const std::exception& error) {
  constexpr int kDeserializeFailed = 3, kInvalidGraph = 5, kUnsupportedNode = 8;
  const auto* own = dynamic_cast<const Error*>(&error);
  if (own != nullptr && own->code() == Code::unsupported) return kUnsupportedNode;
  return own != nullptr && (own->code() == Code::io || own->code() == Code::bad_model) ? kDeserializeFailed
                                                                                       : kInvalidGraph;
}

bool is_floating(DType type) { return type == DType::bf16 || to_string(type).starts_with('f'); }

bool only_chooses_storage(DataType asked, DType own) {
  if (is_floating(own)) return is_floating(to_native(asked)) || asked == DataType::kINT8;
  return from_native(own, 8) ==
         from_native(to_native(asked), 8);  // That generation has one type for both widths.
}

std::string shape_text(const Shape& shape) { return fmt::format("{}", fmt::join(shape, "x")); }

Shape parse_shape_text(const std::string& text) {
  Shape shape;
  std::istringstream sizes(text);
  for (std::string size; std::getline(sizes, size, 'x');) shape.push_back(std::stoll(size));
  return shape;
}

std::function<void(Verbosity, std::string_view)> native_log(const Log& log) {
  return [log](Verbosity verbosity, std::string_view message) {
    log(verbosity == Verbosity::note ? kWarning : kInfo, std::string(message));
  };
}

}  // namespace ingot::trt
