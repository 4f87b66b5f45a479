#include "api/caches.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>
#include <span>
#include <utility>

#include "base/array.h"
#include "base/error.h"
#include "base/math.h"

namespace ingot::api {
namespace {

// 256, 512, 768, 1024, 1536, 2048, 3072 and so on, which wastes a third at most.
std::int64_t rounded_length(std::int64_t length) {
  constexpr std::int64_t kShortest = 256;
  const auto octave = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(length)));
  return round_up(std::max<std::int64_t>(length, 1), std::max(octave / 2, kShortest));
}

Array as_array(const TensorView& tensor) {
  return Array::borrow(tensor.dtype, tensor.shape, tensor.data, nullptr);
}

}  // namespace

Tensor lease_state(const std::shared_ptr<runtime::Resources>& resources, DType dtype, Shape shape,
                   Stream stream) {
  struct Held {
    std::shared_ptr<runtime::Resources> resources;
    runtime::Lease lease;
  };
  TensorView view(nullptr, dtype, std::move(shape),
                  resources->device.is_host() ? Location::host : Location::device);
  const auto held =
      std::make_shared<Held>(Held{resources, resources->pool.lease_tensor(view.bytes(), stream)});
  view.data = held->lease.data();
  return {std::move(view), held};
}

std::int64_t growth_of(const plan::Cache& cache, const Views& inputs) {
  if (cache.grows_with.empty()) return cache.growth;
  const auto fed = inputs.find(cache.grows_with);
  if (fed == inputs.end()) fail(Code::bad_argument, "the model also needs the input '{}'", cache.grows_with);
  // With too few axes, the run refuses that input by name.
  return cache.growth < std::ssize(fed->second.shape) ? fed->second.shape[cache.growth] : 0;
}

std::size_t Caches::Cache::position_bytes() const {
  return product(std::span(layout.input.shape).subspan(axis() + 1)) * size_of(layout.stored_type);
}

std::size_t Caches::Cache::runs() const {
  return product(std::span(layout.input.shape).first(axis()).subspan(1));
}

PitchedRows Caches::Cache::at(std::int64_t slot, std::int64_t position) const {
  const std::size_t pitch = capacity() * position_bytes();
  return {storage.as<std::byte>() + slot * runs() * pitch + position * position_bytes(), pitch};
}

Caches::Caches(const std::vector<StateLayout>& states, std::shared_ptr<runtime::Resources> resources)
    : resources_(std::move(resources)) {
  for (const StateLayout& layout : states) {
    if (!layout.cache) continue;
    const auto group = std::ranges::find(groups_, layout.cache->lengths,
                                         [](const Group& each) { return each.ports.lengths; });
    caches_.push_back({layout, static_cast<std::size_t>(group - groups_.begin())});
    if (group == groups_.end()) groups_.push_back({*layout.cache});
  }
}

const Caches::Cache* Caches::find(const std::string& name) const {
  const auto found =
      std::ranges::find_if(caches_, [&](const Cache& cache) { return cache.layout.input.name == name; });
  return found == caches_.end() ? nullptr : &*found;
}

std::int64_t Caches::longest(const Group& group) const {
  const auto batch = std::span(group.lengths).subspan(first_, count_);
  return batch.empty() ? 0 : *std::ranges::max_element(batch);
}

void Caches::add_slots(std::int64_t count) {
  while (slots() < count) row_in_slot_.push_back(slots());
  for (Group& group : groups_) group.lengths.resize(slots());
}

void Caches::use_batch(std::int64_t rows, const std::string& source) {
  if (!is_started_) {
    reset();
    add_slots(count_ = rows);
  }
  if (rows != count_)
    fail(Code::bad_shape, "the state has a batch of {}, but '{}' has {}; reset the state first", count_,
         source, rows);
}

void Caches::move_to(Cache& cache, std::int64_t slot_count, std::int64_t capacity, Stream stream) {
  Cache moved = cache;
  Shape shape = cache.layout.input.shape;
  shape[0] = slot_count;
  shape[cache.axis()] = capacity;
  moved.storage = lease_state(resources_, cache.layout.stored_type, shape, stream);
  device().clear_rows(moved.at(0), moved.storage.bytes(), 1, stream);
  const std::vector<std::int64_t>& lengths = groups_[cache.group].lengths;
  if (cache.capacity() > 0 && !lengths.empty()) {
    const std::int64_t used = std::min(*std::ranges::max_element(lengths), cache.capacity());
    device().copy_rows(moved.at(0), cache.at(0), used * cache.position_bytes(),
                       std::min(slot_count, cache.storage.shape[0]) * cache.runs(), stream);
    device().synchronize(stream);  // The pool may hand the old memory to another stream.
  }
  cache.storage = std::move(moved.storage);
}

void Caches::reserve(Cache& cache, std::int64_t positions, Stream stream) {
  const std::int64_t held = cache.storage.shape.empty() ? -1 : cache.storage.shape[0];
  if (held >= slots() && cache.capacity() >= positions && cache.storage.owner.use_count() == 1) return;
  const auto doubled = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(slots())));
  const std::int64_t ample = held >= slots() ? held : held > 0 ? doubled : slots();
  const std::int64_t capacity = positions > cache.capacity() ? rounded_length(positions) : cache.capacity();
  try {
    move_to(cache, ample, capacity, stream);
  } catch (const Error& error) {
    constexpr std::int64_t kLeastGrowth = 16;
    if (error.code() != Code::out_of_memory) throw;
    move_to(cache, slots(), std::max(cache.capacity(), round_up(positions, kLeastGrowth)), stream);
  }
}

Tensor Caches::padded(const TensorView& input, std::int64_t length, Stream stream) const {
  Shape shape = input.shape;
  const std::size_t bytes = std::exchange(shape.back(), length) * size_of(input.dtype);
  if (input.location == Location::host) {
    const Array all = Array::zeros(input.dtype, shape);
    copy_elements(as_array(input), all.sliced(all.rank() - 1, 0, input.shape.back()));
    return {{all.data, all.dtype, shape, Location::host}, all.owner};
  }
  Tensor all = lease_state(resources_, input.dtype, shape, stream);
  device().copy_rows({all.as<std::byte>(), length * size_of(input.dtype)}, {input.as<std::byte>(), bytes},
                     bytes, product(std::span(shape).first(shape.size() - 1)), stream);
  return all;
}

Caches::Feed Caches::feed(const Views& inputs, Stream stream, Bound bound) {
  const StateLayout& any = caches_.front().layout;
  use_batch(any.first_shape(inputs)[0], any.axes[0].input);
  Feed feed;
  std::vector<std::int64_t> totals;
  for (const Group& group : groups_) {
    const std::int64_t growth = feed.growths.emplace_back(growth_of(group.ports, inputs));
    totals.push_back(longest(group) + growth);
  }
  std::vector<std::int64_t> bounds = totals;
  if (bound == Bound::rounded) std::ranges::transform(totals, bounds.begin(), rounded_length);
  for (Cache& cache : caches_) {
    reserve(cache, totals[cache.group], stream);
    bounds[cache.group] = std::min(bounds[cache.group], cache.capacity());
  }
  // Under a limit, some may have found more room than others. A run takes them to be alike.
  std::vector<std::int64_t> capacities(groups_.size(), INT64_MAX);
  for (const Cache& cache : caches_)
    capacities[cache.group] = std::min(capacities[cache.group], cache.capacity());
  for (Cache& cache : caches_) {
    if (cache.capacity() != capacities[cache.group]) move_to(cache, slots(), capacities[cache.group], stream);
    TensorView batch = cache.storage;
    batch.data = cache.at(first_).data;
    batch.shape[0] = count_;
    feed.inputs[cache.layout.input.name] = {batch, nullptr};
    feed.outputs[cache.layout.output] = batch;
  }

  for (std::size_t i = 0; i < groups_.size(); ++i) {
    const plan::Cache& ports = groups_[i].ports;
    const std::int64_t rows = any.input.shape[0] < 0 ? count_ : 1;
    feed.inputs[ports.lengths] = {{groups_[i].lengths.data() + first_, DType::i64, {rows}, Location::host},
                                  nullptr};
    feed.inputs[ports.bound] = {{nullptr, DType::u8, {bounds[i] - feed.growths[i], 0}, Location::host},
                                nullptr};
    for (const std::string& name : ports.padded_inputs) {
      const auto given = inputs.find(name);
      if (given == inputs.end() || given->second.shape.empty()) continue;
      if (given->second.shape.back() != totals[i]) {
        fail(Code::bad_shape, "input '{}' has {} positions, but the state has {} and this run adds {}", name,
             given->second.shape.back(), totals[i] - feed.growths[i], feed.growths[i]);
      }
      feed.inputs[name] =
          bounds[i] == totals[i] ? Tensor(given->second, nullptr) : padded(given->second, bounds[i], stream);
    }
  }
  return feed;
}

void Caches::advance(const Feed& feed) {
  for (std::size_t i = 0; i < feed.growths.size(); ++i) {
    for (std::int64_t& length : std::span(groups_[i].lengths).subspan(first_, count_))
      length += feed.growths[i];
  }
  is_started_ = true;
}

void Caches::reset() {
  for (Cache& cache : caches_) cache.storage = {};
  for (Group& group : groups_) group.lengths.clear();
  row_in_slot_.clear();
  first_ = count_ = 0;
  is_started_ = false;
}

std::map<std::string, Tensor> Caches::get(const std::vector<std::string>& names, Stream stream) const {
  std::map<std::string, Tensor> copies;
  for (const Cache& cache : caches_) {
    const TensorInfo& info = cache.layout.input;
    if (!is_started_ || (!names.empty() && std::ranges::count(names, info.name) == 0)) continue;
    Shape shape = info.shape;
    shape[0] = count_;
    shape[cache.axis()] = cache.capacity();
    const Array stored = Array::zeros(cache.layout.stored_type, shape);
    // A row that nothing has been written to may have no slot yet.
    const std::int64_t rows =
        cache.capacity() == 0 ? 0 : std::clamp<std::int64_t>(cache.storage.shape[0] - first_, 0, count_);
    if (rows > 0)
      device().download(stored.data, cache.at(first_).data, stored.bytes() / count_ * rows, stream);
    shape[cache.axis()] = longest(groups_[cache.group]);
    const Tensor& copy = copies[info.name] = Tensor::allocate(info.dtype, shape);
    copy_elements(stored.sliced(cache.axis(), 0, shape[cache.axis()]), as_array(copy));
  }
  return copies;
}

void Caches::set(const Views& values, Stream stream) {
  std::vector<std::int64_t> lengths(groups_.size(), -1);
  std::int64_t rows = -1;
  std::size_t given = 0;
  for (const auto& [name, value] : values) {
    const Cache* cache = find(name);
    if (cache == nullptr) continue;
    const std::int64_t length = value.shape[cache->axis()];
    if ((rows >= 0 && rows != value.shape[0]) ||
        (lengths[cache->group] >= 0 && lengths[cache->group] != length))
      fail(Code::bad_shape, "the state '{}' has shape {}, unlike those before it", name,
           bracketed(value.shape));
    rows = value.shape[0];
    lengths[cache->group] = length;
    ++given;
  }
  if (given == 0) return;
  for (const Cache& cache : caches_) {
    const std::int64_t length = lengths[cache.group];
    if (length >= 0 && !values.contains(cache.layout.input.name) && length != longest(groups_[cache.group]))
      fail(Code::bad_shape, "the state '{}' would have another length than the rest; set it too",
           cache.layout.input.name);
  }
  if (given == caches_.size() && rows != count_ && count_ == slots()) is_started_ = false;
  use_batch(rows, values.begin()->first);

  for (Cache& cache : caches_) {
    if (lengths[cache.group] >= 0) reserve(cache, lengths[cache.group], stream);
  }
  for (Cache& cache : caches_) {
    const auto found = values.find(cache.layout.input.name);
    if (found == values.end()) continue;
    const TensorView& value = found->second;
    const bool is_on_device = value.location == Location::device && !device().is_host();
    Tensor source(value, nullptr);
    if (value.dtype != cache.layout.stored_type || (!is_on_device && !device().is_host())) {
      const Array on_host = is_on_device ? Array::allocate(value.dtype, value.shape) : as_array(value);
      if (is_on_device) device().download(on_host.data, value.as<std::byte>(), value.bytes(), stream);
      source = lease_state(resources_, cache.layout.stored_type, value.shape, stream);
      device().upload(source.as<std::byte>(), on_host.converted(source.dtype).data, source.bytes(), stream);
    }
    const std::size_t bytes = lengths[cache.group] * cache.position_bytes();
    device().clear_rows(cache.at(first_), cache.at(first_).pitch * count_ * cache.runs(), 1, stream);
    device().copy_rows(cache.at(first_), {source.as<std::byte>(), bytes}, bytes, count_ * cache.runs(),
                       stream);
    device().synchronize(stream);
  }
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    if (lengths[i] >= 0) std::fill_n(groups_[i].lengths.begin() + first_, count_, lengths[i]);
  }
  is_started_ = true;
}

void Caches::truncate(std::int64_t length, Stream stream) {
  const auto grows = [](const Group& group) {
    return !group.ports.grows_with.empty() || group.ports.growth > 0;
  };
  for (const Cache& cache : caches_) {
    const Group& group = groups_[cache.group];
    if (grows(group) && (length < 0 || length > longest(group))) {
      fail(Code::bad_argument, "the state '{}' has length {}, so it cannot be cut back to {}",
           cache.layout.input.name, longest(group), length);
    }
  }
  for (Cache& cache : caches_) {
    if (grows(groups_[cache.group]) && cache.capacity() > 0) reserve(cache, 0, stream);
  }
  for (const Cache& cache : caches_) {
    // A run that failed may have written beyond the length.
    if (grows(groups_[cache.group]) && cache.capacity() > length) {
      device().clear_rows(cache.at(first_, length), (cache.capacity() - length) * cache.position_bytes(),
                          count_ * cache.runs(), stream);
    }
  }
  for (Group& group : groups_) {
    for (std::int64_t& own : std::span(group.lengths).subspan(first_, grows(group) ? count_ : 0))
      own = std::min(own, length);
  }
}

bool Caches::has_selected(const std::vector<std::int64_t>& rows) const {
  return is_started_ && std::ranges::equal(rows, std::span(row_in_slot_).subspan(first_, count_));
}

void Caches::swap_slots(std::int64_t a, std::int64_t b, Stream stream) {
  const auto bytes_in = [&](const Cache& cache) {
    const std::vector<std::int64_t>& lengths = groups_[cache.group].lengths;
    return std::max(lengths[a], lengths[b]) * cache.position_bytes();
  };
  std::size_t largest = 0;
  for (const Cache& cache : caches_) largest = std::max(largest, bytes_in(cache) * cache.runs());
  const Tensor spare = lease_state(resources_, DType::u8, {static_cast<std::int64_t>(largest)}, stream);
  for (const Cache& cache : caches_) {
    const std::size_t bytes = bytes_in(cache);
    if (bytes == 0) continue;
    const PitchedRows between{spare.as<std::byte>(), bytes};
    device().copy_rows(between, cache.at(a), bytes, cache.runs(), stream);
    device().copy_rows(cache.at(a), cache.at(b), bytes, cache.runs(), stream);
    device().copy_rows(cache.at(b), between, bytes, cache.runs(), stream);
  }
  for (Group& group : groups_) std::swap(group.lengths[a], group.lengths[b]);
  std::swap(row_in_slot_[a], row_in_slot_[b]);
}

void Caches::select(const std::vector<std::int64_t>& rows, Stream stream) {
  constexpr std::int64_t kMostRows = 1 << 16;
  const std::set<std::int64_t> distinct(rows.begin(), rows.end());
  if (rows.empty() || distinct.size() != rows.size() || *distinct.begin() < 0 ||
      *distinct.rbegin() >= kMostRows)
    fail(Code::bad_argument, "the rows {} must be one or more different numbers below {}", bracketed(rows),
         kMostRows);
  const std::int64_t before = slots();
  add_slots(*distinct.rbegin() + 1);
  try {
    for (Cache& cache : caches_) {
      if (cache.capacity() > 0) reserve(cache, 0, stream);
    }
  } catch (const Error&) {
    row_in_slot_.resize(before);
    for (Group& group : groups_) group.lengths.resize(before);
    throw;
  }

  const auto slot_of = [&](std::int64_t row) {
    return std::ranges::find(row_in_slot_, row) - row_in_slot_.begin();
  };
  const std::int64_t first = rows.size() == 1 ? slot_of(rows[0]) : 0;
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    if (const std::int64_t slot = slot_of(rows[i]); slot != first + i) swap_slots(first + i, slot, stream);
  }
  first_ = first;
  count_ = std::ssize(rows);
  is_started_ = true;
}

}  // namespace ingot::api
