#pragma once

#include <cstdint>

#include "base/dtype.h"
#include "base/error.h"

namespace ingot::cpu {

// Calls visit(T()) with the C++ type of an arithmetic type.
template <class Visit>
void with_arithmetic_type(DType type, const Visit& visit) {
  switch (type) {
    case DType::f32: return visit(float{});
    case DType::f64: return visit(double{});
    case DType::i8: return visit(std::int8_t{});
    case DType::i16: return visit(std::int16_t{});
    case DType::i32: return visit(std::int32_t{});
    case DType::i64: return visit(std::int64_t{});
    case DType::boolean:
    case DType::u8: return visit(std::uint8_t{});
    case DType::u16: return visit(std::uint16_t{});
    case DType::u32: return visit(std::uint32_t{});
    case DType::u64: return visit(std::uint64_t{});
    default: fail(Code::bad_engine, "the plan asks for arithmetic in {}; rebuild the engine", type);
  }
}

}  // namespace ingot::cpu
