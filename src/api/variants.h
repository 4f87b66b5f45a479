// Some models have no plan until their inputs are seen: a rank depends on one, say, or one is a sequence.
// Their engine holds only the model, and libingot specialises that into a variant for each kind of input.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "api/runner.h"
#include "ingot/engine.h"
#include "runtime/resources.h"

namespace ingot::api {

struct Variant {
  Engine engine;
  // The outputs that hold any number of a sequence's elements, along their first axis.
  std::set<std::string> stacked_parts;
};

class Variants {
 public:
  virtual ~Variants() = default;
  // As the model declares them.
  virtual std::vector<TensorInfo> inputs() const = 0;
  virtual std::vector<TensorInfo> outputs() const = 0;
  // Whether the model lists an initializer of this name among its inputs.
  virtual bool has_default(std::string_view input) const = 0;
  // What all the variants share, if the engine has a limit.
  virtual std::shared_ptr<runtime::Resources> own_resources() const = 0;
  // Builds it if it is not in the cache. Safe from any thread. The inputs' locations are all specified.
  virtual std::shared_ptr<const Variant> select(const Views& inputs) const = 0;
};

// The context of such an engine: it passes each run to a context of the variant that fits.
std::unique_ptr<Runner> make_dispatcher(Engine engine, int threads);

}  // namespace ingot::api
