#include "ir/ops/ordered.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/candidate_box.h"
#include "base/dtype.h"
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
  for (std::int64_t i = 0; i < input.count(); ++i) {
    if (i % input.shape[1] != 0) elements[i] = apply_binary(combine, wide, elements[i - 1], elements[i]);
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

std::string Scatter::attributes() const { return combine ? std::string(name_of(*combine)) : "replace"; }
std::vector<Type> Scatter::infer(const Values& inputs) const { return {inputs[0].type()}; }

Arrays Scatter::evaluate(const Evaluation& evaluation) const {
  const Array& data = evaluation.inputs[0];
  std::vector<Element> elements = elements_of(data);
  const std::vector<std::int64_t> targets = evaluation.inputs[1].integers();
  const std::vector<Element> updates = elements_of(evaluation.inputs[2]);
  const std::int64_t width = data.shape[1];
  for (std::int64_t i = 0; i < std::ssize(targets); ++i) {
    if (targets[i] < 0 || targets[i] >= data.shape[0]) continue;
    for (std::int64_t column = 0; column < width; ++column) {
      Element& element = elements[targets[i] * width + column];
      const Element update = updates[i * width + column];
      element = combine ? apply_binary(*combine, data.dtype, element, update) : update;
    }
  }
  return {output_of(evaluation, elements)};
}

std::string Suppress::attributes() const {
  return fmt::format("most={} score={} background={} overlap={}{}", most, least_score, background, overlap,
                     across_classes ? " across classes" : "");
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
  std::fill_n(result.as<std::int64_t>(), result.count(), -1);
  for (std::int64_t image = 0; image < all_scores.shape[0]; ++image) {
    const float* scores = all_scores.as<float>() + image * length;
    std::vector<std::int64_t> candidates;
    for (std::int64_t i = 0; i < length; ++i) {
      if (scores[i] >= least_score && i % classes != background) candidates.push_back(i);
    }
    std::stable_sort(candidates.begin(), candidates.end(),
                     [&](std::int64_t a, std::int64_t b) { return scores[a] > scores[b]; });

    std::vector<CandidateBox> kept;
    for (const std::int64_t position : candidates) {
      const std::int64_t index = (image * length + position) / (corners.shape[2] == 1 ? classes : 1);
      const CandidateBox box(corners.as<float>() + 4 * index, across_classes ? 0 : position % classes);
      const auto is_rival = [&](const CandidateBox& other) { return other.rivals(box, overlap); };
      if (std::ssize(kept) == most || std::any_of(kept.begin(), kept.end(), is_rival)) continue;
      result.as<std::int64_t>()[image * most + std::ssize(kept)] = position;
      kept.push_back(box);
    }
  }
  return {result};
}

}  // namespace ingot
