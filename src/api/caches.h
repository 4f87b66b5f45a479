// A context's caches: the states that runs append to in place. plan::Cache says how a plan takes them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "api/runner.h"
#include "api/states.h"
#include "runtime/resources.h"

namespace ingot::api {

// Memory on the device that counts against the limit. It is not initialised.
Tensor lease_state(const std::shared_ptr<runtime::Resources>& resources, DType dtype, Shape shape,
                   Stream stream);
// The positions that a run on these inputs adds.
std::int64_t growth_of(const plan::Cache& cache, const Views& inputs);

// Each cache is one tensor with a slot for each row, and holds zeros beyond a row's length. The rows of the
// batch lie in neighbouring slots. A copy shares the tensors until one of the two changes them.
//
// No run may be in flight, unless it is on the stream that a call is given.
class Caches {
 public:
  // A rounded bound stays the same for many steps, and so does the CUDA graph.
  enum class Bound : std::uint8_t { exact, rounded };

  // What one run is bound to, beside the caller's tensors or in their place.
  struct Feed {
    std::map<std::string, Tensor> inputs;
    Views outputs;
    std::vector<std::int64_t> growths;  // By group.
  };

  // It takes those of `states` that are caches.
  Caches(const std::vector<StateLayout>& states, std::shared_ptr<runtime::Resources> resources);

  bool empty() const { return caches_.empty(); }
  bool has(const std::string& name) const { return find(name) != nullptr; }
  const TensorInfo& info_of(const std::string& name) const { return find(name)->layout.input; }

  // Makes room for a run. Tensors without a location are on the device.
  Feed feed(const Views& inputs, Stream stream, Bound bound);
  // Once that run has been made.
  void advance(const Feed& feed);

  void reset();
  // All, for no names.
  std::map<std::string, Tensor> get(const std::vector<std::string>& names, Stream stream) const;
  // It passes over the values of other states.
  void set(const Views& values, Stream stream);
  void truncate(std::int64_t length, Stream stream);
  bool has_selected(const std::vector<std::int64_t>& rows) const;
  void select(const std::vector<std::int64_t>& rows, Stream stream);

 private:
  // The caches of one length.
  struct Group {
    plan::Cache ports;
    std::vector<std::int64_t> lengths;  // By slot.
  };

  struct Cache {
    StateLayout layout;
    std::size_t group = 0;
    Tensor storage;  // It has no shape until it is first needed.

    int axis() const { return layout.cache->axis; }
    std::int64_t capacity() const { return storage.shape.empty() ? 0 : storage.shape[axis()]; }
    std::size_t position_bytes() const;
    // A slot has this many runs of positions: one for each head.
    std::size_t runs() const;
    PitchedRows at(std::int64_t slot, std::int64_t position = 0) const;
  };

  Device& device() const { return resources_->device; }
  const Cache* find(const std::string& name) const;
  std::int64_t slots() const { return std::ssize(row_in_slot_); }
  std::int64_t longest(const Group& group) const;
  void use_batch(std::int64_t rows, const std::string& source);
  void add_slots(std::int64_t count);
  // Afterwards the storage is this one's alone, and has all slots and that many positions.
  void reserve(Cache& cache, std::int64_t positions, Stream stream);
  void move_to(Cache& cache, std::int64_t slot_count, std::int64_t capacity, Stream stream);
  void swap_slots(std::int64_t a, std::int64_t b, Stream stream);
  Tensor padded(const TensorView& input, std::int64_t length, Stream stream) const;

  std::shared_ptr<runtime::Resources> resources_;
  std::vector<Group> groups_;
  std::vector<Cache> caches_;
  std::vector<std::int64_t> row_in_slot_;
  // The slots of the batch.
  std::int64_t first_ = 0;
  std::int64_t count_ = 0;
  bool is_started_ = false;
};

}  // namespace ingot::api
