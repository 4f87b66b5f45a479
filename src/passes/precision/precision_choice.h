// Which products compute in a 16-bit float, and which tensors are stored in it. Programs compute in f32
// whatever is stored. A tensor is narrowed if it comes from or goes to a product, unless it may leave the
// narrow range or needs more digits.
#pragma once

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "passes/passes.h"
#include "passes/precision/magnitudes.h"
#include "passes/rewrite.h"

namespace ingot {

// Why a product keeps f32 operands.
enum class Wide { by_request, for_range, for_digits };

class PrecisionChoice {
 public:
  PrecisionChoice(const Graph& graph, DType narrow, const NodePredicate& keeps_f32);

  bool computes_narrow(const Node& node) const { return narrow_products_.contains(&node); }
  bool stores_narrow(const Node& node) const { return narrow_results_.contains(&node); }
  std::optional<Wide> why_wide(const Node& product) const;
  // Whether it is a constant that is worth storing narrow, though no product reads it.
  bool is_large_weight(Value input) const;

 private:
  struct Readers {
    bool some_product = false;
    bool all_products = true;
    bool needs_f32 = false;
    bool needs_digits = false;
  };

  std::optional<Wide> objection_to(const Node& product) const;
  bool may_overflow(Value value) const;
  bool derives_from_positions(Value value) const;

  Readers readers_of(Value value) const;
  bool is_narrow(Value input) const;
  bool should_narrow(const Node& node) const;
  bool is_harmless_to_round(const Node& node) const;
  bool reads_unbounded_tensor(const Node& node) const;

  DType narrow_;
  Uses uses_;
  WeightSizes weights_;
  Magnitudes magnitudes_;
  std::unordered_set<const Node*> narrow_products_;
  std::unordered_map<const Node*, Wide> wide_products_;
  std::unordered_set<const Node*> narrow_results_;
  std::unordered_map<const Node*, Readers> concat_readers_;
};

}  // namespace ingot
