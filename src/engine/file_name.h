// An engine holds code and a model does not, so neither may go by the other's name.
#pragma once

#include <filesystem>

namespace ingot::engine {

bool is_named_as_model(const std::filesystem::path& path);
// Fails for such a name.
void check_name_for_engine(const std::filesystem::path& path);

}  // namespace ingot::engine
