// The shapes of a model's inputs, with a symbol for each dynamic size.
#pragma once

#include "frontend/onnx/format/model.h"
#include "frontend/onnx/specialize.h"

namespace ingot::onnx {

// What the model's graph shows of its inputs' sizes, though it declares them as free.
struct SizeFindings {
  struct Size {
    std::int64_t value = 0;
    bool is_fixed = false;  // Otherwise it is only the typical one.
  };
  std::map<std::pair<std::string, std::size_t>, Size> sizes;  // By input and axis.
  // The input, if any, whose last axis has a place for each position of this cache and of these tokens.
  const ValueInfoProto* mask = nullptr;
  const ValueInfoProto* cache = nullptr;
  const ValueInfoProto* tokens = nullptr;
};

class InputShapes {
 public:
  // Fails if a profile names no input or symbol, or does not fit its input. Sizes that share a name
  // are one symbol, but for those that differ in the feed, if there is one.
  InputShapes(std::vector<const ValueInfoProto*> inputs, const std::vector<Profile>& profiles,
              SymbolTable& symbols, const Feed* feed = nullptr, SizeFindings findings = {});

  // Nothing if neither the model nor a profile gives its rank.
  std::optional<Dims> shape_of(const ValueInfoProto& input);
  // For a tensor whose shape is not declared: a symbol for each axis of an example.
  Dims shape_like(std::string_view tensor, const Sizes& example);

 private:
  void check(const std::string& key, const std::vector<SizeHint>& hints) const;
  std::optional<SizeHint> hint_in(const Profile& profile, const ValueInfoProto& input, std::size_t axis,
                                  std::string_view symbol) const;
  std::optional<std::int64_t> fed_size(const ValueInfoProto& input, std::size_t axis) const;
  Dim size_of_axis(const ValueInfoProto& input, std::span<const DimensionProto> shape, std::size_t axis);

  std::vector<const ValueInfoProto*> inputs_;
  const std::vector<Profile>& profiles_;
  SymbolTable& symbols_;
  const Feed* feed_;
  SizeFindings findings_;
  std::map<std::string_view, std::set<std::int64_t>> fed_sizes_;
  // By name, and by size in the feed.
  std::map<std::pair<std::string_view, std::optional<std::int64_t>>, Dim> named_;
};

}  // namespace ingot::onnx
