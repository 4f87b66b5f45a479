// Where a float model's activations would become codes.
#pragma once

#include <map>
#include <unordered_map>

#include "ingot/info.h"
#include "passes/rewrite.h"

namespace ingot {

// A tensor that gets a range of its own. Its channels are its axis 1.
struct Site {
  std::string name;  // Of the model's tensor. Empty if it has none, and so cannot be calibrated.
  Value value;
  std::vector<const Node*> layers;  // Those that read it as it is.
  bool is_picture = false;          // It reaches a convolution.
  // Its zero point must be 0, since it is padded for a product, or joined with others.
  bool has_plain_zero = false;
};

// Empty if calibration has found none. Fails if it is not one of this site.
std::span<const std::int8_t> covariance_of(const Site& site,
                                           const std::map<std::string, TensorRange>& ranges);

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
  void add_picture(Value value, bool has_plain_zero);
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
