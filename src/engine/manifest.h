// What an engine file holds, and where.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/recipe.h"
#include "ingot/options.h"

namespace ingot::engine {

// A file is a Header, the contents, the manifest and a Trailer, so it is written in one pass.
constexpr std::array<char, 8> kMagic = {'\x89', 'I', 'N', 'G', 'O', 'T', '\r', '\n'};
constexpr std::uint64_t kFormatVersion = 1;
// Everything before the manifest is checksummed in pieces of this size, which is that of a huge page.
constexpr std::size_t kChunkBytes = std::size_t{2} << 20;

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

struct Header {
  std::array<char, 8> magic = kMagic;
  std::uint64_t version = kFormatVersion;
};

struct Trailer {
  Extent manifest;
  std::uint64_t checksum = 0;  // Of the manifest.
  std::array<char, 8> magic = kMagic;
};

struct StoredPlan {
  std::string target;
  std::string compiler;  // Its compiler_id().
  Extent tables;
  std::vector<Extent> weights;
  std::int32_t code_release = 0;  // As in its tables.
};

struct Manifest {
  std::string producer;
  Options options;  // Those that apply to a model.
  std::map<std::string, std::string> metadata;
  Extent source;  // ONNX, less the initializers that have a recipe.
  std::vector<Recipe> recipes;
  std::vector<StoredPlan> plans;
  std::vector<std::uint64_t> checksums;
};

std::vector<std::byte> encode_manifest(const Manifest& manifest);
Manifest decode_manifest(std::span<const std::byte> bytes);

}  // namespace ingot::engine
