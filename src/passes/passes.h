// The passes, in the order in which lower/compile.cpp runs them. Each keeps the graph's meaning, and looks
// at one graph, not at those nested in it.
#pragma once

#include <functional>

#include "ir/graph.h"
#include "passes/reasons.h"

namespace ingot {

using NodePredicate = std::function<bool(const Node&)>;

bool multiplies_codes(const Node& node);

// matmul(softmax(matmul(q, k) * scale + mask), v) becomes Attention. Needs Maps still unfused.
void match_attention(Graph& graph);

// The terms of an Attention's bias that hide no key move from its mask to its scores. Needs Maps still
// unfused.
void split_biases(Graph& graph);

// A slice of one position of a layer's result is taken of its input instead. Needs Maps still unfused.
void hoist_slices(Graph& graph);

// Products of one tensor with several constant matrices (Q, K and V) become one. Needs Maps still unfused.
void merge_products(Graph& graph);

// A large product whose halves gate each other becomes two, so that each has an epilogue. Needs Maps still
// unfused.
void split_products(Graph& graph);

// A constant factor for each of a layer's filters moves into its weights. Needs Maps still unfused.
void fold_factors(Graph& graph, const NodePredicate& keeps_f32);

// A Concat that begins with all the parts of an earlier one takes that as its first part, so that the two can
// share a place and nothing is copied twice.
void nest_concats(Graph& graph);

// A tensor that is rolled along some axes becomes one gather.
void match_rolls(Graph& graph);

// Products, and pools, in a narrow float type that `computes_in` refuses are done in f32.
void widen_products(Graph& graph, const std::function<bool(DType)>& computes_in,
                    const NodePredicate& has_kernel);

// Replaces by its body every composite or product for which there is no kernel, and DimTensors by Maps.
void expand_composites(Graph& graph, const NodePredicate& has_kernel);

// Joins plain elementwise Maps, leaving each product the chain that can become its epilogue.
void fuse_elementwise(Graph& graph, const NodePredicate& takes_epilogue);

// An elementwise Map of a concatenation of layers becomes one for each of them, and so its epilogue. Needs
// elementwise Maps fused.
void split_at_concats(Graph& graph, const NodePredicate& takes_epilogue);

// A product and the Map that alone reads it become one Fused node.
void fuse_epilogues(Graph& graph, const NodePredicate& takes_epilogue);

// Joins the Maps that are left, with their gathers and reductions, into regions.
void fuse_regions(Graph& graph);

// Transpositions with reshapes between them become one, where that saves a copy. Needs epilogues fused, since
// only then does a picture show that its channels are last.
void merge_transposes(Graph& graph);

// A region runs in the order in which it is read, where that saves a copy. Needs regions fused.
void absorb_copies(Graph& graph);

// An Attention takes in the Maps that its programs read, and gets the keys that each query can see. Needs
// regions fused.
void fuse_scores(Graph& graph);

// A region takes in the elementwise Maps that read its result, if others read it too, and then stores up to
// `most_results` tensors. Only the optional fusions may follow.
void merge_readers(Graph& graph, int most_results);

// Stores f32 tensors as `narrow` where that is safe, and gives products operands of that type.
// Needs fusion done: arithmetic within a region stays in f32.
void assign_precision(Graph& graph, DType narrow, const NodePredicate& keeps_f32, Reasons& reasons);

}  // namespace ingot
