#pragma once

#include <filesystem>

#include "support/text.h"

namespace ingot::cli {

// The readers see only bytes. This puts the file's name before what they say of them.
template <class Read>
auto naming_file(const std::filesystem::path& path, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    fail(error.code(), "'{}': {}", path.string(), error.what());
  }
}

}  // namespace ingot::cli
