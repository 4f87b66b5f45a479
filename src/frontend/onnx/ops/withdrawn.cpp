// Experimental operators that ONNX has withdrawn, and that old converters wrote.
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/windows.h"

namespace ingot::onnx {
namespace {

Results lower_affine(Call& call) { return call.input(0) * call.real("alpha", 1) + call.real("beta", 0); }
Results lower_scale(Call& call) { return call.input(0) * call.real("scale", 1); }
Results lower_device_copy(Call& call) { return call.input(0); }

Results lower_scaled_tanh(Call& call) {
  return unary(ScalarOp::tanh, call.input(0) * call.real("beta", 1)) * call.real("alpha", 1);
}

Results lower_parametric_softplus(Call& call) {
  return softplus(call.input(0) * call.real("beta", 1)) * call.real("alpha", 1);
}

Results lower_image_scaler(Call& call) {
  const Value x = call.input_of_rank(0, 4) * call.real("scale", 1);
  const std::vector<double> bias = call.reals("bias");
  if (bias.empty()) return x;
  const Value values = constant(call.graph(), Array::from_reals(x.dtype(), {std::ssize(bias)}, bias));
  return expect_size(x, 1, values.dim(0), "the channels") + align_at(values, 1, 4);
}

// The border is left, top, right, bottom. "scale" is the height and the width to keep.
Results lower_crop(Call& call) {
  Value x = call.input_of_rank(0, 4);
  const Sizes border = per_axis(call, "border", 4, 0);
  const Sizes kept = call.has("scale") ? per_axis(call, "scale", 2, 0) : Sizes();
  for (const int axis : {2, 3}) {
    const std::int64_t start = border[3 - axis];
    const Dim size = kept.empty() ? x.dim(axis) - start - border[5 - axis] : Dim(kept[axis - 2]);
    call.graph().require(is_at_most(0, size) * is_at_most(size + start, x.dim(axis)),
                         "an axis of {} elements is too short for the crop", {x.dim(axis)});
    x = slice(x, axis, start, size);
  }
  return x;
}

Results lower_dynamic_slice(Call& call) {
  return call.apply("Slice", {call.input(0), call.input(1), call.input(2), call.optional_input(3)});
}

}  // namespace

Operators withdrawn_operators() {
  return {
      {"Affine", lower_affine},
      {"Crop", lower_crop},
      {"DynamicSlice", lower_dynamic_slice},
      {"ImageScaler", lower_image_scaler},
      {"MemcpyFromHost", lower_device_copy},
      {"MemcpyToHost", lower_device_copy},
      {"ParametricSoftplus", lower_parametric_softplus},
      {"Scale", lower_scale},
      {"ScaledTanh", lower_scaled_tanh},
  };
}

}  // namespace ingot::onnx
