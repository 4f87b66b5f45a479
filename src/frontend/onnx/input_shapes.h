// The shapes of a model's inputs, with a symbol for each dynamic size.
#pragma once

#include "frontend/onnx/format/model.h"
#include "frontend/onnx/import.h"

namespace ingot::onnx {

class InputShapes {
 public:
  // Fails if a profile names no input or symbol, or does not fit its input.
  InputShapes(std::vector<const ValueInfoProto*> inputs, const std::vector<Profile>& profiles,
              SymbolTable& symbols);

  // Nothing if neither the model nor a profile gives its rank.
  std::optional<Dims> shape_of(const ValueInfoProto& input);
  // For a tensor whose shape is not declared: a symbol for each axis of an example.
  Dims shape_like(std::string_view tensor, const Sizes& example);

 private:
  void check(const std::string& key, const std::vector<SizeHint>& hints) const;
  std::optional<SizeHint> hint_in(const Profile& profile, const ValueInfoProto& input, std::size_t axis,
                                  std::string_view symbol) const;
  Dim size_of_axis(const ValueInfoProto& input, std::span<const DimensionProto> shape, std::size_t axis);

  std::vector<const ValueInfoProto*> inputs_;
  const std::vector<Profile>& profiles_;
  SymbolTable& symbols_;
  std::map<std::string_view, Dim> named_;
};

}  // namespace ingot::onnx
