#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/ops/views.h"
#include "lower/placement.h"

namespace ingot {

// Finds where each value of a block lies, and has it copied where strides cannot give what a reader needs.
class Locator {
 public:
  using Copier = std::function<void(const Operand& from, const Operand& to)>;

  Locator(const Backend& backend, BlockBuilder& block, Copier copy)
      : backend_(backend), block_(block), copy_(std::move(copy)) {}

  // For the values that are given or written. Views and constants follow from those.
  void add(Homes homes) { homes_.merge(homes); }
  void add(Value value, Operand home) { homes_[value] = std::move(home); }
  const Operand& home_of(Value value) const { return homes_.at(value); }

  Operand locate(Value value);
  // Row-major, at the start of a buffer.
  Operand dense(Value value);
  // That input, as the node's kernel can read it.
  Operand readable(const Node& node, int index);
  // Copies the value to `place`, unless it was written there.
  void deliver(Value value, Operand place);

 private:
  Operand apply_view(const View& view, Value source);
  Operand relaid(Value value, const Layout& layout);
  std::optional<Layout> layout_after_copy(Value value, Layout place);
  bool is_pending_view(Value value) const;

  const Backend& backend_;
  BlockBuilder& block_;
  Copier copy_;
  Homes homes_;
  std::unordered_map<Value, std::vector<Operand>> copies_;
};

}  // namespace ingot
