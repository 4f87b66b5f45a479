#include "frontend/onnx/packed_initializer.h"

#include "base/error.h"
#include "frontend/onnx/ops/idioms.h"
#include "ir/ops/quantized.h"
#include "ir/ops/weight_codes.h"

namespace ingot::onnx {
namespace {

constexpr const char* kPackedRows = " [packed rows]";
constexpr const char* kPackedColumns = " [packed columns]";
constexpr const char* kPackedScales = " [scales]";
constexpr const char* kPackedZeros = " [zeros]";

}  // namespace

void PackedInitializer::store_as(const std::string& name, std::map<std::string, Array>& initializers) const {
  for (const char* suffix : {"", kPackedRows, kPackedColumns, kPackedZeros})
    initializers.erase(name + suffix);
  initializers[name + (filters_are_columns ? kPackedColumns : kPackedRows)] = values;
  initializers[name + kPackedScales] = scales;
  if (zeros) initializers[name + kPackedZeros] = *zeros;
}

Value import_packed(Graph& graph, const std::string& name, const Sizes& shape,
                    const std::map<std::string, Array>& initializers) {
  const auto part = [&](const char* suffix, DType type) {
    const auto found = initializers.find(name + suffix);
    return found != initializers.end() ? constant(graph, found->second.converted(type), found->first)
                                       : Value();
  };
  const bool filters_are_columns = initializers.contains(name + kPackedColumns);
  const Value values = part(filters_are_columns ? kPackedColumns : kPackedRows, DType::u8);
  if (!values) return {};
  const Value scales = part(kPackedScales, DType::f32);
  const Value zeros = part(kPackedZeros, DType::f32);
  const std::int64_t filters = shape.size() == 2 ? shape[filters_are_columns ? 1 : 0] : 0;
  const std::int64_t depth = shape.size() == 2 ? shape[filters_are_columns ? 0 : 1] : 0;
  const std::int64_t blocks = scales && scales.rank() == 2 ? scales.dim(1).value() : 0;
  if (blocks == 0 || depth == 0 || depth % (2 * blocks) != 0 || scales.dim(0) != filters ||
      values.shape() != Dims{filters, zeros ? depth / 2 : depth} ||
      (zeros && zeros.shape() != scales.shape()))
    fail(Code::bad_engine, "the packed weights of '{}' are damaged; build the engine again from the model",
         name);

  const std::int64_t block = depth / blocks;
  const auto spread = [&](Value parameter) {
    return blocks == 1 ? parameter : repeat_each(parameter, 1, block);
  };
  const Value rows = zeros
                         ? dequantize(unpack_nibbles(values), spread(scales), spread(zeros), {1, block, true})
                         : dequantize(values, spread(scales), scalar_like(scales, 128),
                                      blocks == 1 ? Blocks() : Blocks{1, block});
  return filters_are_columns ? transpose(rows, {1, 0}) : rows;
}

}  // namespace ingot::onnx
