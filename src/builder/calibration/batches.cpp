#include "builder/calibration/batches.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "builder/rows.h"

namespace ingot::builder {
namespace {

TensorInfo describe_input(const NamedValue& input) {
  TensorInfo info{input.name, input.value.dtype()};
  for (const Dim& size : input.value.shape()) {
    info.shape.push_back(size.is_constant() ? size.value() : -1);
    info.axes.push_back(to_string(size));
    info.typical_shape.push_back(size.typical());
  }
  return info;
}

// The first axis may have any size, since rows are cut and joined.
bool has_rows_for(const Shape& given, const Shape& wanted) {
  if (std::abs(std::ssize(given) - std::ssize(wanted)) > 1) return false;
  for (std::size_t from_end = 1; from_end < wanted.size(); ++from_end) {
    const std::int64_t size = wanted[wanted.size() - from_end];
    if (size >= 0 && size != given[given.size() - from_end]) return false;
  }
  return true;
}

void check_tensor(const Tensor& tensor, const TensorInfo& input) {
  if (tensor.location == Location::device)
    fail(Code::bad_argument, "calibration input '{}' is on a device; copy it to the host", input.name);
  if (is_float(tensor.dtype) != is_float(input.dtype)) {
    fail(Code::bad_type, "calibration input '{}' is {}, but the model takes {}; prepare it as for a run",
         input.name, tensor.dtype, input.dtype);
  }
  if (!has_rows_for(tensor.shape, input.shape)) {
    fail(Code::bad_shape, "calibration input '{}' has shape {}, but the model takes {}", input.name,
         bracketed(tensor.shape), bracketed(input.axes));
  }
  if (!is_float(tensor.dtype)) return;
  const Array reals =
      Array::borrow(tensor.dtype, tensor.shape, tensor.data, nullptr).converted(DType::f32).dense();
  if (std::any_of(reals.as<float>(), reals.as<float>() + reals.count(),
                  [](float x) { return std::isnan(x); }))
    fail(Code::bad_argument, "calibration input '{}' holds a NaN; use inputs that the model runs on",
         input.name);
}

// A copy, in the input's type.
Array taken_from(const Feed& feed, const TensorInfo& input) {
  const Tensor& tensor = feed.at(input.name);
  const Array copy = Array::allocate(input.dtype, tensor.shape);
  copy_elements(Array::borrow(tensor.dtype, tensor.shape, tensor.data, nullptr), copy);
  if (tensor.shape.size() + 1 != input.shape.size()) return copy;
  Sizes shape = tensor.shape;
  shape.insert(shape.begin(), 1);
  return copy.reshaped(shape);
}

std::int64_t common_length(const Batch& tensors) {
  const auto& [first_name, first] = *tensors.begin();
  for (const auto& [name, array] : tensors) {
    if (array.rank() > 0 && first.rank() > 0 && array.shape[0] == first.shape[0]) continue;
    fail(Code::bad_shape,
         "calibration inputs '{}' and '{}' have shapes {} and {}, so not the same number of rows", first_name,
         name, bracketed(first.shape), bracketed(array.shape));
  }
  return first.shape[0];
}

bool have_one_shape(const Batch& a, const Batch& b) {
  return std::ranges::equal(a, b,
                            [](const auto& x, const auto& y) { return x.second.shape == y.second.shape; });
}

}  // namespace

void check_feed(const Feed& feed, const std::vector<TensorInfo>& inputs) {
  for (const auto& [name, tensor] : feed) {
    if (std::ranges::count(inputs, name, &TensorInfo::name) == 0)
      fail(Code::bad_argument, "a calibration feed has '{}', which is not an input of the model", name);
  }
  for (const TensorInfo& input : inputs) {
    const auto found = feed.find(input.name);
    if (found == feed.end()) fail(Code::bad_argument, "a calibration feed lacks the input '{}'", input.name);
    check_tensor(found->second, input);
  }
}

Batches::Batches(const Graph& graph, const Calibration& calibration) : calibration_(calibration) {
  for (const NamedValue& input : graph.inputs) inputs_.push_back(describe_input(input));
  const auto starts_alike = [&](const NamedValue& input) {
    return input.value.rank() > 0 && input.value.dim(0) == graph.inputs[0].value.dim(0);
  };
  if (inputs_.empty() || !std::ranges::all_of(graph.inputs, starts_alike)) return;
  rows_ = inputs_[0].shape[0] >= 0 ? inputs_[0].shape[0] : independent_rows(graph) >= 0 ? 1 : 0;
}

std::optional<Batch> Batches::next() {
  while (!has_ended_ && std::ssize(pending_) < std::max<std::int64_t>(rows_, 1)) {
    const std::optional<Feed> feed = calibration_.next(inputs_);
    has_ended_ = !feed;
    if (feed) add_feed(*feed);
  }
  return pending_.empty() ? std::nullopt : std::optional(take_rows());
}

void Batches::add_feed(const Feed& feed) {
  check_feed(feed, inputs_);
  Batch tensors;
  for (const TensorInfo& input : inputs_) tensors[input.name] = taken_from(feed, input);
  const auto is_stack = [&](const TensorInfo& input) {
    return tensors[input.name].shape.size() == input.shape.size() + 1;
  };
  if (inputs_.empty() || !std::ranges::all_of(inputs_, is_stack)) return add_rows(tensors);
  for (std::int64_t i = 0, count = common_length(tensors); i < count; ++i) {
    Batch one;
    for (const auto& [name, array] : tensors)
      one[name] = array.sliced(0, i, 1).reshaped({array.shape.begin() + 1, array.shape.end()});
    add_rows(one);
  }
}

void Batches::add_rows(const Batch& tensors) {
  if (rows_ == 0) return pending_.push_back(tensors);
  for (std::int64_t i = 0, count = common_length(tensors); i < count; ++i) {
    Batch& row = pending_.emplace_back();
    for (const auto& [name, array] : tensors) row[name] = array.sliced(0, i, 1);
  }
}

Batch Batches::take_rows() {
  std::int64_t count = 1;
  while (count < std::min(rows_, std::ssize(pending_)) && have_one_shape(pending_[0], pending_[count]))
    ++count;
  Batch batch = pending_[0];
  for (auto& [name, array] : batch) {
    if (rows_ <= 1) continue;
    Sizes shape = array.shape;
    shape[0] = rows_;
    array = Array::allocate(array.dtype, shape);
    for (std::int64_t i = 0; i < rows_; ++i)
      copy_elements(pending_[i % count].at(name), array.sliced(0, i, 1));
  }
  inputs_in_last_ = count;
  pending_.erase(pending_.begin(), pending_.begin() + count);
  return batch;
}

}  // namespace ingot::builder
