// A Map whose result is only the part of an Update needs no tensor, and the Update no step: the Map stores
// straight into the place. That is how a key gets from its rotary embedding into a cache.
#pragma once

#include <optional>
#include <unordered_set>
#include <vector>

#include "ir/ops/map.h"
#include "lower/backend.h"

namespace ingot {

// Both nodes of each such pair.
std::unordered_set<const Node*> find_joined_updates(const Graph& graph);

class JoinedUpdate {
 public:
  // `inputs` are the Map's, and `home` is where the Update's result lies.
  JoinedUpdate(const Node& update, std::vector<Operand> inputs, const Operand& starts, const Operand& home);

  // It refers to this.
  Task task(const KernelFamily& regions) const;

 private:
  Map map_;
  std::vector<Operand> inputs_;
  Operand output_;
  StoreShift shift_;
};

}  // namespace ingot
