// The config of each kernel: what the compiler writes and the runtime reads. Flags and enumerations take a
// whole word, so that no struct has padding and equal plans have equal bytes.
#pragma once

#include <string_view>

#include "cpu/run/bytecode.h"

namespace ingot::cpu {

struct MapConfig {
  static constexpr std::string_view kKernel = "map";
  SizeList shape;
  List<std::int32_t> reduced_axes;
  std::int32_t one_per_row = 0;
  List<TensorRef> operands;  // The inputs, and then the output.
  BytecodeProgram program;
};

struct ScanConfig {
  static constexpr std::string_view kKernel = "scan";
  AddressRef input, output;
  SizeRef rows, length;
  std::int32_t dtype = 0;
  std::int32_t operation = 0;
};

struct SortConfig {
  static constexpr std::string_view kKernel = "sort";
  AddressRef input, output;
  AddressRef keys;  // Eight bytes for each element.
  SizeRef rows, length;
  std::int32_t dtype = 0;
  std::int32_t descending = 0;
};

struct ScatterConfig {
  static constexpr std::string_view kKernel = "scatter";
  AddressRef data, targets, updates, output;
  SizeRef rows, width, count;
  std::int32_t dtype = 0;
  std::int32_t replaces = 0;
  std::int32_t operation = 0;  // Unless it replaces.
};

}  // namespace ingot::cpu
