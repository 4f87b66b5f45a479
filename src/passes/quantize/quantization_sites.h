// Where a float model's activations would become codes.
#pragma once

#include <unordered_map>

#include "passes/rewrite.h"

namespace ingot {

// A tensor that gets a range of its own. Its channels are its axis 1.
struct Site {
  std::string name;  // Of the model's tensor. Empty if it has none, and so cannot be calibrated.
  Value value;
  std::vector<const Node*> layers;  // Those that read it as it is.
  // It reaches a convolution, whose padding and whose concatenated inputs all want a zero point of 0.
  bool is_picture = false;
};

class Sites {
 public:
  explicit Sites(const Graph& graph);

  // Those that could be quantised, and are not already.
  const std::vector<const Node*>& layers() const { return layers_; }
  const std::vector<Site>& all() const { return sites_; }
  const Site* find(Value value) const;

  // The codes of a slice, a maximum pool or a concatenation are made from those of its inputs.
  bool is_derived(Value value) const { return derived_.contains(value); }
  // The sites from whose codes those of `value` come.
  std::vector<const Site*> behind(Value value) const;

  // A convolution's result that is stored only to be added to another's.
  struct Shortcut {
    Value value;
    const Node* convolution = nullptr;
  };
  const std::vector<Shortcut>& shortcuts() const { return shortcuts_; }

 private:
  Site& add(Value value);
  void add_picture(Value value);
  void find_shortcut(const Node& sum, const Uses& uses, const std::vector<int>& depths);

  std::unordered_map<Value, std::string> names_;
  std::unordered_map<Value, int> times_named_;
  std::vector<const Node*> layers_;
  std::vector<Site> sites_;
  std::unordered_map<Value, size_t> index_;
  std::unordered_map<Value, Values> derived_;
  std::vector<Shortcut> shortcuts_;
};

}  // namespace ingot
