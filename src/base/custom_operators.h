// The process's custom operators, and the form in which a plan holds one.
#pragma once

#include <span>

#include "base/error.h"
#include "ingot/operator.h"

namespace ingot {

bool has_custom_operator(const std::string& name);

// All that is needed to make an operator again.
struct OperatorRecipe {
  std::string name;
  Attributes attributes;
  // Of the inputs, and then of the outputs.
  std::vector<DType> dtypes;
  Shape ranks;
  std::int64_t input_count = 0;

  // Fails if the name is not registered.
  void check_registered() const;
  std::unique_ptr<CustomOperator> create() const;
};

std::vector<std::byte> encode_recipe(const OperatorRecipe& recipe);
OperatorRecipe decode_recipe(std::span<const std::byte> bytes);

// Calls the user's code, and makes whatever that throws an Error that names the operator.
void call_operator(const std::string& name, const std::function<void()>& call);

}  // namespace ingot
