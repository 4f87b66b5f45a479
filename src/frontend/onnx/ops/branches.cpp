// If. It stays a branch only where both sides are valid and give the same kinds and ranks.
#include <algorithm>

#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/sequences.h"
#include "frontend/onnx/scope.h"
#include "ir/nested.h"

namespace ingot::onnx {
namespace {

// The tensors of an item, with the marks that put it together again.
std::vector<Sequence::Part> parts_of(const Item& item) {
  if (item.sequence) return item.sequence->parts;
  return item.tensor ? std::vector<Sequence::Part>{{item.tensor}} : std::vector<Sequence::Part>();
}

bool have_same_structure(const Item& a, const Item& b) {
  const auto alike = [](const Sequence::Part& x, const Sequence::Part& y) {
    return x.is_stack == y.is_stack && x.value.rank() == y.value.rank();
  };
  return a.sequence.has_value() == b.sequence.has_value() &&
         std::ranges::equal(parts_of(a), parts_of(b), alike);
}

// Sequences of different lengths agree once each is a single stack.
bool reconcile(Item& a, Item& b) {
  if (have_same_structure(a, b)) return true;
  if (!a.sequence || !b.sequence || a.sequence->parts.empty() || b.sequence->parts.empty()) return false;
  for (Item* item : {&a, &b}) {
    if (!has_one_shape(*item->sequence)) return false;
    item->sequence->parts = {{as_stack(*item->sequence), true}};
  }
  return have_same_structure(a, b);
}

class Branching {
 public:
  explicit Branching(Call& call)
      : call_(call),
        then_(call.subgraph("then_branch")),
        else_(call.subgraph("else_branch")),
        condition_(1 - is_equal(call.dim(0), 0)) {
    if (then_.outputs.size() != else_.outputs.size())
      fail(Code::bad_model, "its branches differ in their number of outputs");
  }

  Items lower() {
    if (!condition_.is_constant()) {
      try {
        if (std::optional<Items> results = as_branch()) return std::move(*results);
      } catch (const NotConstant& error) {
        obstacle_ = fmt::format("{}, so its condition", error.what());
      }
    }
    return inlined(call_.scope().decide(condition_, obstacle_));
  }

 private:
  Items inlined(bool taken) const { return call_.scope().nested().run(taken ? then_ : else_); }

  std::optional<Items> as_branch() {
    IfBuilder builder(call_.graph(), condition_);
    Items results[2];
    for (const bool taken : {true, false}) {
      Scope scope = call_.scope().nested(builder.branch(taken),
                                         [&](Value value) { return builder.capture(value, taken); });
      try {
        results[taken ? 1 : 0] = scope.run(taken ? then_ : else_);
      } catch (const Error& error) {
        if (error.code() != Code::bad_shape && error.code() != Code::bad_model) throw;
        // Exporters guard what is valid only for some shapes. A run that came here would fail.
        call_.graph().require(taken ? 1 - condition_ : condition_, without_braces(error.what()));
        return inlined(!taken);
      }
    }

    Values tensors[2];
    for (std::size_t i = 0; i < results[0].size(); ++i) {
      if (!reconcile(results[0][i], results[1][i])) return std::nullopt;
      for (const int side : {0, 1}) {
        for (const Sequence::Part& part : parts_of(results[side][i])) tensors[side].push_back(part.value);
      }
    }
    const Values merged = builder.finish(tensors[1], tensors[0]);
    auto next = merged.begin();
    for (Item& item : results[0]) item = item.mapped([&](Value /*inner*/) { return *next++; });
    return results[0];
  }

  // A requirement's message is a pattern.
  static std::string without_braces(std::string text) {
    std::erase_if(text, [](char letter) { return letter == '{' || letter == '}'; });
    return text;
  }

  Call& call_;
  const GraphProto& then_;
  const GraphProto& else_;
  Dim condition_;
  std::string obstacle_ = "its branches differ in rank or in kind, so its condition";
};

}  // namespace

Operators branch_operators() {
  return {{"If", [](Call& call) -> Results { return Branching(call).lower(); },
           "Branches of different ranks specialise the engine, unless the shapes decide between them."}};
}

}  // namespace ingot::onnx
