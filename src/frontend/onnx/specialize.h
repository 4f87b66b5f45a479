// Models that no single graph can express: a rank or an axis depends on an input, or an input or output is
// a sequence or an optional. Such a model is imported for the inputs of a run.
#pragma once

#include <optional>

#include "frontend/onnx/import.h"
#include "ingot/error.h"

namespace ingot::onnx {

// What import_model throws for such a model.
class NeedsInputs : public Error {
 public:
  explicit NeedsInputs(const std::string& reason) : Error(Code::unsupported, reason) {}
};

// An input or an output, as the model declares it.
struct Declaration {
  std::string name;
  DType dtype = DType::f32;
  bool is_sequence = false;
  bool is_optional = false;
  Sizes shape;                    // -1 where it is dynamic. Empty also where the rank is not declared.
  std::vector<std::string> axes;  // The same for people.
};

std::vector<Declaration> declared_inputs(const Model& model);
std::vector<Declaration> declared_outputs(const Model& model);
std::vector<Declaration> declared_initializers(const Model& model);
// The initializers that are listed as inputs too. They are weights, unless a feed has them.
std::set<std::string, std::less<>> inputs_with_defaults(const Model& model);

// The tensors of one run, by name or by element_name. An empty optional is left out. One that is on a device
// has no `data`.
using Feed = std::map<std::string, Array>;

// What a specialised graph takes for granted. It still has every input of the feed.
struct Assumptions {
  std::map<std::string, Dims> shapes;
  Dims conditions;  // On the symbols in `shapes`.
  Feed values;

  bool hold_for(const Feed& feed) const;
  // Equal for equal assumptions about one model.
  std::string key() const;
};

struct Specialization {
  // An output that is a sequence is there in parts, named as elements are; an empty optional is not there.
  std::unique_ptr<Graph> graph;
  std::set<std::string> stacked_parts;  // These hold any number of elements, along their first axis.
  Assumptions assumptions;
};

// Assumes no more of the feed than it must.
Specialization import_for(const Model& model, const Feed& feed, const ImportOptions& options = {});

}  // namespace ingot::onnx
