// The field numbers of onnx.proto.
#pragma once

#include <cstdint>

namespace ingot::onnx::field {

namespace model {
constexpr std::uint32_t ir_version = 1, graph = 7, opset_import = 8, metadata = 14, function = 25;
}
namespace opset {
constexpr std::uint32_t domain = 1, version = 2;
}
namespace entry {
constexpr std::uint32_t key = 1, value = 2;
}
namespace graph {
constexpr std::uint32_t node = 1, name = 2, initializer = 5, input = 11, output = 12, value_info = 13,
                        sparse_initializer = 15;
}
namespace function {
constexpr std::uint32_t name = 1, input = 4, output = 5, node = 7, opset_import = 9, domain = 10,
                        default_attribute = 11, overload = 13;
}
namespace node {
constexpr std::uint32_t input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8;
}
namespace attribute {
constexpr std::uint32_t name = 1, real = 2, integer = 3, text = 4, tensor = 5, graph = 6, reals = 7,
                        integers = 8, texts = 9, type = 20, reference = 21, sparse_tensor = 22;
}
namespace tensor {
constexpr std::uint32_t dims = 1, data_type = 2, segment = 3, float_data = 4, int32_data = 5, string_data = 6,
                        int64_data = 7, name = 8, raw_data = 9, double_data = 10, uint64_data = 11,
                        external_data = 13, data_location = 14;
}
namespace sparse_tensor {
constexpr std::uint32_t values = 1, indices = 2, dims = 3;
}
namespace value_info {
constexpr std::uint32_t name = 1, type = 2;
}
namespace type {
constexpr std::uint32_t tensor = 1, sequence = 4, map = 5, sparse_tensor = 8, optional = 9;
constexpr std::uint32_t element = 1, shape = 2;  // Of the messages in those fields.
}  // namespace type
namespace shape {
constexpr std::uint32_t dim = 1;
}
namespace dimension {
constexpr std::uint32_t value = 1, param = 2;
}

}  // namespace ingot::onnx::field
