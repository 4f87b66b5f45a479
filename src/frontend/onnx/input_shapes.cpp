#include "frontend/onnx/input_shapes.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "frontend/onnx/size.h"

namespace ingot::onnx {
namespace {

// Some exporters write -1 for a dynamic size.
bool is_fixed(const DimensionProto& dimension) { return dimension.value.value_or(-1) >= 0; }

// Empty for a size without a name. A placeholder does not make two sizes equal.
std::string_view symbol_of(const DimensionProto& dimension) {
  constexpr std::string_view kPlaceholders[] = {"?", "*", "-1", "None", "unk", "dynamic"};
  const bool is_placeholder = std::ranges::find(kPlaceholders, dimension.param) != std::end(kPlaceholders);
  return is_fixed(dimension) || is_placeholder ? std::string_view() : dimension.param;
}

SizeHint typical_hint(std::string_view symbol, std::size_t axis, std::size_t rank) {
  std::string name(symbol);
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto mentions = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  const bool is_length = mentions("seq") || mentions("len") || mentions("time");
  std::int64_t size = 128;
  if (mentions("batch") || (axis == 0 && rank > 1 && !is_length)) {
    size = 1;
  } else if (mentions("channel")) {
    size = 3;
  } else if (rank == 4 && !is_length) {
    size = 224;
  }
  return {1, size, size};
}

// A dimension has one size, so a shape of three that is given for it means min, opt and max.
SizeHint dimension_hint(const std::string& name, const std::vector<SizeHint>& hints) {
  if (hints.size() == 1) return hints[0];
  if (hints.size() != 3 ||
      std::ranges::any_of(hints, [](const SizeHint& hint) { return hint.min != hint.max; }))
    fail(Code::bad_argument, "'{}' is a dimension; give it one size, or three for min, opt and max", name);
  return {hints[0].opt, hints[1].opt, hints[2].opt};
}

void check_order(const std::string& key, const SizeHint& hint) {
  if (hint.min < 0 || hint.min > hint.opt || hint.opt > hint.max) {
    fail(Code::bad_argument, "the sizes given for '{}' must be in the order min, opt, max, and not negative",
         key);
  }
}

}  // namespace

InputShapes::InputShapes(std::vector<const ValueInfoProto*> inputs, const std::vector<Profile>& profiles,
                         SymbolTable& symbols, const Feed* feed, SizeFindings findings)
    : inputs_(std::move(inputs)),
      profiles_(profiles),
      symbols_(symbols),
      feed_(feed),
      findings_(std::move(findings)) {
  for (const Profile& profile : profiles) {
    for (const auto& [key, hints] : profile) check(key, hints);
  }
  for (const ValueInfoProto* input : inputs_) {
    for (std::size_t axis = 0; input->shape && axis < input->shape->size(); ++axis) {
      if (const auto size = fed_size(*input, axis))
        fed_sizes_[symbol_of((*input->shape)[axis])].insert(*size);
    }
  }
}

std::optional<std::int64_t> InputShapes::fed_size(const ValueInfoProto& input, std::size_t axis) const {
  if (feed_ == nullptr) return std::nullopt;
  const auto found = feed_->find(std::string(input.name));
  if (found == feed_->end() || axis >= found->second.shape.size()) return std::nullopt;
  return found->second.shape[axis];
}

void InputShapes::check(const std::string& key, const std::vector<SizeHint>& hints) const {
  for (const SizeHint& hint : hints) check_order(key, hint);
  Names known;
  for (const ValueInfoProto* input : inputs_) known.push_back(input->name);
  if (const auto found = std::ranges::find(known, key); found != known.end()) {
    const auto& shape = inputs_[found - known.begin()]->shape;
    if (shape && shape->size() != hints.size()) {
      fail(Code::bad_shape, "input '{}' has {} axes, but the shape given for it has {}", key, shape->size(),
           hints.size());
    }
    for (std::size_t axis = 0; shape && axis < hints.size(); ++axis) {
      const std::int64_t size = (*shape)[axis].value.value_or(-1);
      if (size >= 0 && (hints[axis].min != size || hints[axis].max != size)) {
        fail(Code::bad_shape, "the model fixes axis {} of input '{}' at {}; export it with that axis dynamic",
             axis, key, size);
      }
    }
    return;
  }
  for (const ValueInfoProto* input : inputs_) {
    for (const DimensionProto& dimension : input->shape.value_or(std::vector<DimensionProto>())) {
      const std::string_view symbol = symbol_of(dimension);
      if (!symbol.empty() && std::ranges::find(known, symbol) == known.end()) known.push_back(symbol);
    }
  }
  if (std::ranges::find(known, key) == known.end()) {
    fail(Code::bad_argument, "the model has no input or dynamic size called '{}'; it has '{}'", key,
         join(known, "', '"));
  }
  check_order(key, dimension_hint(key, hints));
}

std::optional<SizeHint> InputShapes::hint_in(const Profile& profile, const ValueInfoProto& input,
                                             std::size_t axis, std::string_view symbol) const {
  const auto hint_for = [&](std::string_view key, std::size_t position) -> std::optional<SizeHint> {
    const auto found = profile.find(std::string(key));
    if (found == profile.end() || position >= found->second.size()) return std::nullopt;
    return found->second[position];
  };
  if (const auto hint = hint_for(input.name, axis); hint || symbol.empty()) return hint;
  for (const ValueInfoProto* other : inputs_) {
    for (std::size_t i = 0; other->shape && i < other->shape->size(); ++i) {
      if (symbol_of((*other->shape)[i]) != symbol) continue;
      if (const auto hint = hint_for(other->name, i)) return hint;
    }
  }
  const auto found = profile.find(std::string(symbol));
  const auto is_namesake = [&](const ValueInfoProto* other) { return other->name == symbol; };
  if (found == profile.end() || std::ranges::any_of(inputs_, is_namesake)) return hint_for(symbol, 0);
  return dimension_hint(found->first, found->second);
}

Dim InputShapes::size_of_axis(const ValueInfoProto& input, std::span<const DimensionProto> shape,
                              std::size_t axis) {
  if (is_fixed(shape[axis])) return shape[axis].value.value_or(0);
  if (&input == findings_.mask && axis + 1 == shape.size()) {
    const std::vector<DimensionProto>& past = *findings_.cache->shape;
    return size_of_axis(*findings_.cache, past, past.size() - 2) +
           size_of_axis(*findings_.tokens, *findings_.tokens->shape, 1);
  }
  const auto solved = findings_.sizes.find({std::string(input.name), axis});
  if (solved != findings_.sizes.end() && solved->second.is_fixed) return solved->second.value;
  const std::string_view symbol = symbol_of(shape[axis]);
  const std::optional<std::int64_t> fed = fed_size(input, axis);
  if (const auto found = named_.find({symbol, fed}); found != named_.end()) return found->second;
  // What is said of a name does not hold for each of the sizes that bear it.
  const bool is_split = fed && !symbol.empty() && fed_sizes_[symbol].size() > 1;
  const std::int64_t likely = std::max<std::int64_t>(fed.value_or(1), 1);
  SizeHint typical = is_split ? SizeHint{1, likely, likely} : typical_hint(symbol, axis, shape.size());
  if (solved != findings_.sizes.end())
    typical = {solved->second.value, solved->second.value, solved->second.value};
  std::vector<SizeHint> hints;
  hints.reserve(profiles_.size());
  for (const Profile& profile : profiles_)
    hints.push_back(hint_in(profile, input, axis, is_split ? "" : symbol).value_or(typical));
  if (hints.empty()) hints.push_back(typical);
  const std::string name =
      symbol.empty() || is_split ? fmt::format("{}.{}", input.name, axis) : std::string(symbol);
  const Dim size = symbols_.declare(name, std::move(hints));
  if (!symbol.empty()) named_[{symbol, fed}] = size;
  return size;
}

std::optional<Dims> InputShapes::shape_of(const ValueInfoProto& input) {
  std::optional<std::vector<DimensionProto>> declared = input.shape;
  for (const Profile& profile : profiles_) {
    const auto found = profile.find(std::string(input.name));
    if (!declared && found != profile.end()) declared.emplace(found->second.size());
  }
  if (!declared) return std::nullopt;
  Dims shape;
  for (std::size_t axis = 0; axis < declared->size(); ++axis)
    shape.push_back(size_of_axis(input, *declared, axis));
  check_shape(shape, fmt::format("input '{}'", input.name));
  return shape;
}

Dims InputShapes::shape_like(std::string_view tensor, const Sizes& example) {
  Dims shape;
  for (const std::int64_t size : example) {
    const std::vector<SizeHint> hints(std::max<std::size_t>(profiles_.size(), 1), {size, size, size});
    shape.push_back(symbols_.declare(fmt::format("{}.{}", tensor, shape.size()), hints));
  }
  return shape;
}

}  // namespace ingot::onnx
