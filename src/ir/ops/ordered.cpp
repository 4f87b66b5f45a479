#include "ir/ops/ordered.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/candidate_box.h"
#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/in_place.h"
#include "ir/scalar.h"

namespace ingot {
namespace {

std::vector<Element> elements_of(const Array& array) {
  std::vector<Element> elements(array.count());
  load_elements(array.dtype, array.dense().data, 1, elements.data(), array.count());
  return elements;
}

Array output_of(const Evaluation& evaluation, const std::vector<Element>& elements) {
  Array result = evaluation.allocate_output();
  store_elements(result.dtype, elements.data(), result.data, 1, result.count());
  return result;
}

}  // namespace

std::string Scan::attributes() const { return std::string(name_of(combine)); }
std::vector<Type> Scan::infer(const Values& inputs) const { return {inputs[0].type()}; }

Arrays Scan::evaluate(const Evaluation& evaluation) const {
  const Array& input = evaluation.inputs[0];
  const DType wide = is_float(input.dtype) ? DType::f64 : input.dtype;
  std::vector<Element> elements = elements_of(input);
  const std::int64_t width = input.shape[2];
  for (std::int64_t i = 0; i < input.count(); ++i) {
    if (i / width % input.shape[1] != 0)
      elements[i] = apply_binary(combine, wide, elements[i - width], elements[i]);
  }
  return {output_of(evaluation, elements)};
}

std::string Sort::attributes() const { return descending ? "descending" : "ascending"; }
std::vector<Type> Sort::infer(const Values& inputs) const { return {{DType::i64, inputs[0].shape()}}; }

Arrays Sort::evaluate(const Evaluation& evaluation) const {
  const Array& input = evaluation.inputs[0];
  const std::vector<Element> elements = elements_of(input);
  const bool real = is_float(input.dtype);
  const auto precedes = [&](Element a, Element b) {
    if (real && std::isnan(b.real)) return !std::isnan(a.real);
    return apply_binary(ScalarOp::less, input.dtype, a, b).integer != 0;
  };

  const Array result = evaluation.allocate_output();
  const std::int64_t length = input.shape[1];
  for (std::int64_t first = 0; first < input.count(); first += length) {
    std::int64_t* positions = result.as<std::int64_t>() + first;
    std::iota(positions, positions + length, std::int64_t{0});
    std::stable_sort(positions, positions + length, [&](std::int64_t a, std::int64_t b) {
      return precedes(elements[first + (descending ? b : a)], elements[first + (descending ? a : b)]);
    });
  }
  return {result};
}

std::string TopK::attributes() const { return fmt::format("{} {}", count, Sort(descending).attributes()); }
std::vector<Type> TopK::infer(const Values& inputs) const {
  return {{DType::i64, {inputs[0].dim(0), count}}};
}

Values TopK::expand(const Values& inputs) const {
  return {slice(inputs[0].graph().emit(Sort(descending), inputs), 1, 0, count)};
}

Values TruePositions::expand(const Values& inputs) const {
  const Value mask = inputs[0];
  Graph& graph = mask.graph();
  const DType counter = provably(is_at_most(mask.dim(0), INT32_MAX)) ? DType::i32 : DType::i64;
  const Value places = where(mask, scan(ScalarOp::add, cast(mask, counter), 0), 0) - 1;
  const Value zeros = full(graph, {count, 1}, DType::i64, 0);
  return {squeeze(scatter_rows(zeros, places, unsqueeze(iota(graph, mask.dim(0)), 1)), 1)};
}

std::string Suppress::attributes() const {
  return fmt::format("most={} background={}{}", most, background, across_classes ? " across classes" : "");
}

std::vector<Type> Suppress::infer(const Values& inputs) const {
  return {{DType::i64, {inputs[0].dim(0), most}}};
}

Arrays Suppress::evaluate(const Evaluation& evaluation) const {
  const Array all_scores = evaluation.inputs[0].dense();
  const Array corners = evaluation.inputs[1].dense();
  const std::int64_t classes = all_scores.shape[2];
  const std::int64_t length = all_scores.shape[1] * classes;
  const Array result = evaluation.allocate_output();
  const std::int64_t room = result.shape[1];
  const std::vector<double> thresholds = evaluation.inputs[2].reals();
  const auto overlap = static_cast<float>(thresholds[1]);
  std::fill_n(result.as<std::int64_t>(), result.count(), -1);
  for (std::int64_t image = 0; image < all_scores.shape[0]; ++image) {
    const float* scores = all_scores.as<float>() + image * length;
    std::vector<std::int64_t> candidates;
    for (std::int64_t i = 0; i < length; ++i) {
      if (scores[i] >= thresholds[0] && i % classes != background) candidates.push_back(i);
    }
    std::stable_sort(candidates.begin(), candidates.end(),
                     [&](std::int64_t a, std::int64_t b) { return scores[a] > scores[b]; });

    std::vector<CandidateBox> kept;
    for (const std::int64_t position : candidates) {
      const std::int64_t set = image / (all_scores.shape[0] / corners.shape[0]);
      const std::int64_t index = (set * length + position) / (corners.shape[2] == 1 ? classes : 1);
      const CandidateBox box(corners.as<float>() + 4 * index, across_classes ? 0 : position % classes);
      const auto is_rival = [&](const CandidateBox& other) { return other.rivals(box, overlap); };
      if (std::ssize(kept) == room || std::any_of(kept.begin(), kept.end(), is_rival)) continue;
      result.as<std::int64_t>()[image * room + std::ssize(kept)] = position;
      kept.push_back(box);
    }
  }
  return {result};
}

}  // namespace ingot
