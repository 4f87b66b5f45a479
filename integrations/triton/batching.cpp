#include "batching.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

namespace ingot::triton {
namespace {

// On the CPU, padding costs as much as real work. A row is padded to at most this many times its size.
constexpr double kMostGrowthOnCpu = 1.5;

using Sizes = std::span<const std::int64_t>;

std::int64_t count_of(Sizes sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

Sizes row_of(const Shape& shape) { return Sizes(shape).subspan(1); }

// The elements of one row, in the inputs that may be padded.
std::int64_t length_of(const Request& request, const Signature& signature) {
  std::int64_t length = 0;
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    if (signature.inputs[i].pad_value) length += count_of(row_of(request.inputs[i].shape));
  }
  return length;
}

bool can_join(const Request& longest, const Request& request, const Signature& signature, Place home) {
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    if (!signature.inputs[i].pad_value &&
        !std::ranges::equal(row_of(longest.inputs[i].shape), row_of(request.inputs[i].shape)))
      return false;
  }
  return home.is_gpu() || length_of(longest, signature) <= kMostGrowthOnCpu * length_of(request, signature);
}

// Copies the elements that lie in the first `sizes` positions of two dense tensors of one rank.
void copy_corner(const std::byte* from, Sizes from_sizes, std::byte* to, Sizes to_sizes, Sizes sizes,
                 std::size_t element) {
  const Sizes from_row = from_sizes.subspan(1);
  const Sizes to_row = to_sizes.subspan(1);
  if (count_of(sizes) == 0) return;
  if (std::ranges::equal(from_row, to_row)) {
    std::memcpy(to, from, count_of(sizes) * element);
    return;
  }
  for (std::int64_t i = 0; i < sizes[0]; ++i) {
    copy_corner(from + i * count_of(from_row) * element, from_row, to + i * count_of(to_row) * element,
                to_row, sizes.subspan(1), element);
  }
}

Buffer padded_input(Batch batch, std::size_t input, const Tensor& pad, const Mover& mover) {
  const Shape shape = joined_shape(batch, input);
  const std::size_t element = size_of(pad.dtype);
  Buffer whole = mover.allocate(count_of(shape) * element, mover.staging());
  for (std::size_t at = 0; at < whole.bytes; at += element) std::memcpy(whole.data + at, pad.data, element);
  std::byte* next = whole.data;
  for (const Request* request : batch) {
    const Request::Input& own = request->inputs[input];
    copy_corner(mover.joined(own.pieces, Place()).data, own.shape, next, shape, own.shape, element);
    next += own.shape[0] * count_of(row_of(shape)) * element;
  }
  return whole;
}

}  // namespace

std::vector<std::vector<Request*>> form_batches(std::vector<Request*> requests, const Signature& signature,
                                                Place home) {
  std::ranges::stable_sort(requests, std::greater(),
                           [&](const Request* request) { return length_of(*request, signature); });
  std::vector<std::vector<Request*>> batches;
  for (Request* request : requests) {
    const auto batch = std::ranges::find_if(
        batches, [&](const auto& others) { return can_join(*others.front(), *request, signature, home); });
    (batch == batches.end() ? batches.emplace_back() : *batch).push_back(request);
  }
  return batches;
}

Shape joined_shape(Batch batch, std::size_t input) {
  Shape shape = batch.front()->inputs[input].shape;
  for (const Request* request : batch.subspan(1)) {
    const Shape& own = request->inputs[input].shape;
    shape[0] += own[0];
    for (std::size_t axis = 1; axis < shape.size(); ++axis) shape[axis] = std::max(shape[axis], own[axis]);
  }
  return shape;
}

bool needs_padding(Batch batch, std::size_t input) {
  return std::ranges::any_of(batch.subspan(1), [&](const Request* request) {
    return !std::ranges::equal(row_of(request->inputs[input].shape),
                               row_of(batch.front()->inputs[input].shape));
  });
}

Buffer joined_input(Batch batch, std::size_t input, const Port& port, const Mover& mover) {
  if (port.pad_value && needs_padding(batch, input))
    return padded_input(batch, input, *port.pad_value, mover);
  std::vector<Buffer> pieces;
  for (const Request* request : batch)
    std::ranges::copy(request->inputs[input].pieces, std::back_inserter(pieces));
  return mover.joined(pieces, mover.home());
}

Buffer unpadded(const Buffer& whole, const Shape& whole_shape, std::int64_t first_row, const Shape& shape,
                DType dtype, const Mover& mover) {
  if (!std::ranges::equal(shape, whole_shape, std::less_equal()))
    fail(Code::unsupported, "padding has made an output smaller");
  const std::size_t element = size_of(dtype);
  Buffer own = mover.allocate(count_of(shape) * element, Place());
  copy_corner(whole.data + first_row * count_of(row_of(whole_shape)) * element, whole_shape, own.data, shape,
              shape, element);
  return own;
}

}  // namespace ingot::triton
