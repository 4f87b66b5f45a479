// Fourier transforms and the windows that go with them.
#include <numbers>

#include "frontend/onnx/ops/idioms.h"
#include "ir/ops/fourier.h"

namespace ingot::onnx {
namespace {

constexpr std::int64_t kLongestTransform = std::int64_t{1} << 24;
constexpr std::string_view kLengthNote = "A length that varies specialises the engine.";

// From [..., 1] or [..., 2].
Complex as_complex(Call& call, Value x) {
  const std::int64_t parts = call.constant_size(x.dim(-1), "the last size of its signal");
  if (parts != 1 && parts != 2)
    fail(Code::bad_shape, "its signal is {}, but its last size must be 1 or 2", x.type());
  return {widen(pick(x, x.rank() - 1, 0)), parts == 2 ? widen(pick(x, x.rank() - 1, 1)) : Value()};
}

std::int64_t transform_length(Call& call, const Dim& length) {
  const std::int64_t n = call.constant_size(length, "the length of its transform");
  if (n < 1 || n > kLongestTransform)
    fail(Code::unsupported, "its length is {}, but must be from 1 to {}", n, kLongestTransform);
  return n;
}

// The whole spectrum of a real signal, from its first half.
Complex mirror_spectrum(const Complex& half, std::int64_t n) {
  const Value k = iota(half.real.graph(), n);
  const Value source = minimum(k, static_cast<double>(n) - k);
  const Complex whole = half.mapped([&](Value part) { return take(part, part.rank() - 1, source); });
  return {whole.real, whole.imaginary ? where(equal(k, source), whole.imaginary, -whole.imaginary) : Value()};
}

Results lower_dft(Call& call) {
  const Value x = call.input_of_min_rank(0, 2);
  const std::int64_t default_axis = call.opset() < 20 ? 1 : -2;
  const int axis = normalize_axis(
      call.has_input(2) ? call.constant_integer(2) : call.integer("axis", default_axis), x.rank());
  const bool inverse = call.flag("inverse");
  const bool one_sided = call.flag("onesided");
  const bool to_real = inverse && one_sided;
  const Dim natural = to_real ? 2 * (x.dim(axis) - 1) : x.dim(axis);
  const std::int64_t n = transform_length(call, call.has_input(1) ? call.dim(1) : natural);

  Complex signal = as_complex(call, x).mapped([&](Value part) { return move_axis(part, axis, -1); });
  signal = to_real ? mirror_spectrum(signal, n) : signal.mapped([&](Value part) {
    return pad_axis(part, part.rank() - 1, 0, n - part.dim(-1));
  });
  Complex y = inverse ? fourier_transform(signal.conjugate(), n).conjugate()
                      : fourier_transform(signal, one_sided ? n / 2 + 1 : n);
  y = y.mapped([&](Value part) {
    return cast(move_axis(inverse ? part / static_cast<double>(n) : part, -1, axis), x.dtype());
  });
  return to_real ? unsqueeze(y.real, -1) : stack({y.real, y.imaginary}, -1);
}

Results lower_stft(Call& call) {
  Graph& graph = call.graph();
  const Value given = call.input_of_min_rank(0, 2);
  const Value x = given.rank() == 2 ? unsqueeze(given, 2) : call.input_of_rank(0, 3);
  const Dim step = call.dim(1);
  const Value window = call.has_input(2) ? widen(call.input_of_rank(2, 1)) : Value();
  if (window) call.ignore_input(3);
  const std::int64_t n = transform_length(call, window ? window.dim(0) : call.dim(3));
  graph.require(is_less(0, step), "the step between frames is {}", {step});
  graph.require(is_at_most(n, x.dim(1)), "a signal of {} samples is shorter than a frame of {}",
                {x.dim(1), n});
  const Dim frames = max(floor_div(x.dim(1) - n, step) + 1, 0);
  const Value sample = unsqueeze(iota(graph, frames), 1) * dim_scalar(graph, step) + iota(graph, n);
  const Complex framed = as_complex(call, x).mapped(
      [&](Value part) { return window ? take(part, 1, sample) * window : take(part, 1, sample); });
  const Complex y = fourier_transform(framed, call.flag("onesided", true) ? n / 2 + 1 : n);
  return cast(stack({y.real, y.imaginary}, -1), x.dtype());
}

// a0 - a1 cos(x) + a2 cos(2 x)
Value cosine_window(Call& call, double a0, double a1, double a2 = 0) {
  const Dim size = sizes_in(as_scalar(call.input(0))).front();
  const Value period = size_as(call.graph(), call.flag("periodic", true) ? size : size - 1, DType::f64);
  const Value angle = iota(call.graph(), size, DType::f64) * (2 * std::numbers::pi) / period;
  const Value window = a0 - a1 * unary(ScalarOp::cos, angle) + a2 * unary(ScalarOp::cos, angle * 2);
  return cast(window, call.dtype("output_datatype", DType::f32));
}

Results lower_hamming_window(Call& call) {
  if (call.opset() < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46);
  return cosine_window(call, call.real("alpha", 0.54), call.real("beta", 0.46));
}

Results lower_mel_weight_matrix(Call& call) {
  Graph& graph = call.graph();
  const Dim bands = sizes_in(as_scalar(call.input(0))).front();
  const Dim length = sizes_in(as_scalar(call.input(1))).front();
  const auto number = [&](int input) { return cast(as_scalar(call.input(input)), DType::f64); };
  // On the mel scale, but for a factor that cancels.
  const Value low = unary(ScalarOp::log1p, number(3) / 700);
  const Value high = unary(ScalarOp::log1p, number(4) / 700);
  const Value mel = low + iota(graph, bands + 2, DType::f64) * (high - low) / (number(0) + 2);
  const Value edges = unary(ScalarOp::floor, unary(ScalarOp::expm1, mel) * 700 * (number(1) + 1) / number(2));
  const Value left = slice(edges, 0, 0, bands);
  const Value centre = slice(edges, 0, 1, bands);
  const Value right = slice(edges, 0, 2, bands);
  const Value bin = unsqueeze(iota(graph, floor_div(length, 2) + 1, DType::f64), 1);
  const Value slope =
      where(less(bin, centre), (bin - left) / (centre - left), (right - bin) / (right - centre));
  return cast(where(equal(bin, centre), 1, maximum(slope, 0)), call.dtype("output_datatype", DType::f32));
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", [](Call& call) -> Results { return cosine_window(call, 0.42, 0.5, 0.08); }},
      {"DFT", lower_dft, kLengthNote},
      {"HammingWindow", lower_hamming_window},
      {"HannWindow", [](Call& call) -> Results { return cosine_window(call, 0.5, 0.5); }},
      {"MelWeightMatrix", lower_mel_weight_matrix},
      {"STFT", lower_stft, kLengthNote},
  };
}

}  // namespace ingot::onnx
