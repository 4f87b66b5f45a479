// Of a layer's results, a model may keep one position alone: the last token's logits, or a class token.
#include <optional>

#include "ir/build.h"
#include "ir/ops/map.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// Where the sliced factor lies: the axis counts [outer, length, inner].
struct SlicedPlace {
  int axis = 0;
  Dim inner = 1;
};

bool divides_exactly(const Dim& divisor, const Dim& size) {
  return floor_div(size, divisor) * divisor == size;
}

class SliceHoister {
 public:
  SliceHoister(const Uses& uses, Dim length, const Slice& taken)
      : uses_(uses), length_(std::move(length)), taken_(taken) {}

  bool has_passed_layer() const { return has_passed_layer_; }

  Value take(Value x, const SlicedPlace& place, int depth = 0) {
    constexpr int kDeepest = 12;
    const Value hoisted = depth < kDeepest && !x.is_constant() && uses_.direct(x).size() == 1
                              ? through_producer(x, place, depth + 1)
                              : Value();
    return hoisted ? hoisted : cut(x, place);
  }

 private:
  Dims shape_of_part(Value x, const SlicedPlace& place) const {
    Dims shape = x.shape();
    shape[place.axis] = floor_div(shape[place.axis], length_) * taken_.size;
    return shape;
  }

  Value cut(Value x, const SlicedPlace& place) const {
    Dims split = x.shape();
    split[place.axis] = floor_div(x.dim(place.axis), length_ * place.inner);
    split.insert(split.begin() + place.axis + 1, {length_, place.inner});
    return reshape(slice(reshape(x, split), place.axis + 1, taken_.start, taken_.size, taken_.step),
                   shape_of_part(x, place));
  }

  std::optional<SlicedPlace> before_reshape(Value x, const SlicedPlace& place) const {
    const auto after = [](Value of, int axis) { return product(std::span(of.shape()).subspan(axis + 1)); };
    const Value source = x.node->inputs[0];
    const Dim stride = place.inner * after(x, place.axis);
    for (int axis = 0; axis < source.rank(); ++axis) {
      const Dim inner = floor_div(stride, after(source, axis));
      if (divides_exactly(after(source, axis), stride) && divides_exactly(length_ * inner, source.dim(axis)))
        return SlicedPlace{axis, inner};
    }
    return std::nullopt;
  }

  Value through_producer(Value x, const SlicedPlace& place, int depth) {
    const Node& node = *x.node;
    if (node.as<Reshape>() != nullptr) {
      const std::optional<SlicedPlace> before = before_reshape(x, place);
      return before ? reshape(take(node.inputs[0], *before, depth), shape_of_part(x, place)) : Value();
    }
    if (node.as<MatMul>() != nullptr && x.rank() == 2 && place.axis == 0) {
      has_passed_layer_ = true;
      inherit_origins(node);
      return matmul(cut(node.inputs[0], place), node.inputs[1]);
    }
    const auto* map = node.as<Map>();
    if (map == nullptr || !map->program.is_elementwise()) return {};
    Values inputs;
    for (const Value input : node.inputs) inputs.push_back(take(input, place, depth));
    inherit_origins(node);
    return x.graph().emit(Map(shape_of_part(x, place), *map->region()), inputs);
  }

  const Uses& uses_;
  Dim length_;
  const Slice& taken_;
  bool has_passed_layer_ = false;
};

}  // namespace

void hoist_slices(Graph& graph) {
  const Uses uses(graph);
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const auto* cut = node.as<Slice>();
    // A symbol shows which axis of a reshaped tensor has the positions.
    if (cut == nullptr || inputs[0].dim(cut->axis).as_symbol() == nullptr) return {};
    const Dim& length = inputs[0].dim(cut->axis);
    if (cut->size.typical() > 1 || cut->size == length) return {};
    SliceHoister hoister(uses, length, *cut);
    const Value taken = hoister.take(inputs[0], {cut->axis});
    return hoister.has_passed_layer() ? Values{taken} : Values{};
  });
}

}  // namespace ingot
