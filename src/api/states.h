// A state is an output that is the next run's input. This works out what each one looks like at first.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingot/options.h"
#include "plan/plan.h"

namespace ingot::api {

// Where an axis of a state gets its first size.
struct StateAxis {
  enum class Kind : std::uint8_t {
    fixed,    // `size`.
    shared,   // From that `axis` of the `input` that the caller feeds.
    length,   // It starts empty, and grows.
    unknown,  // The caller must set the state.
  };
  Kind kind = Kind::fixed;
  std::int64_t size = 0;
  std::string input;
  std::size_t axis = 0;
};

struct StateLayout {
  TensorInfo input;
  std::string output;
  std::vector<StateAxis> axes;
  // If runs append to it in place. `input` then has the model's type, and this the port's.
  std::optional<plan::Cache> cache;
  DType stored_type = DType::f32;
  bool is_updated_in_place = false;  // Its output may have the memory of its input.

  // -1 unless exactly one axis grows.
  int length_axis() const;
  // For a first run on these inputs.
  Shape first_shape(const std::map<std::string, TensorView>& inputs) const;
};

// Options::state as pairs of the model's names, with "auto" spelled out.
std::map<std::string, std::string> paired_states(const std::map<std::string, std::string>& wanted,
                                                 const std::vector<TensorInfo>& inputs,
                                                 const std::vector<TensorInfo>& outputs);

// In the order of the model's inputs. `built` has the pairs, and the shapes that the model was built for.
std::vector<StateLayout> state_layouts(const Options& built, const std::vector<TensorInfo>& inputs,
                                       const std::vector<TensorInfo>& outputs, const plan::Plan* plan);

// Whether the plan has that input for its caches' sake, and the model does not.
bool is_input_of_caches(const plan::Plan* plan, const std::string& name);

}  // namespace ingot::api
