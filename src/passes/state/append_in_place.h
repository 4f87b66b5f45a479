#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "plan/plan.h"

namespace ingot {

// The states that the model only appends to become caches, as plan::Cache describes them. So do those that it
// passes through beside them, such as the keys of an encoder. `states` pairs outputs with inputs. f32 caches
// are stored as `narrow`. Nothing changes, and the result is empty, if the model reads its lengths in a way
// that rows cannot each have their own; `explain` then hears why. Needs attention matched, and Maps still
// unfused.
std::vector<plan::Cache> append_in_place(Graph& graph, const std::map<std::string, std::string>& states,
                                         DType narrow, const std::function<void(std::string_view)>& explain);

}  // namespace ingot
