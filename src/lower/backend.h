// What the compiler asks of a back end.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ir/code_source.h"
#include "ir/graph.h"
#include "ir/region.h"
#include "plan/plan.h"
#include "shape/layout.h"

namespace ingot {

class BlockBuilder;
struct Fused;

// A tensor as a kernel gets it: a strided view of a buffer, of a constant or of an iota.
struct Operand {
  DType dtype = DType::f32;
  Layout layout;  // In elements.
  // Only a Map or an epilogue gets an iota. It has no memory: each element is its own offset.
  bool is_iota = false;
  std::uint32_t buffer = 0;  // Unless it is an iota or a constant.
  // Set if it is known while building. A kernel that wants it packed builds on this with the views of
  // ir/build.h, and passes the result to BlockBuilder::weight.
  Value constant;
  // Set if `layout` is a view of a constant, stored dense if BlockBuilder::address is ever asked for it.
  Value stored;
};

// What passes and placement know of the kernels that a back end has for one kind of operation. Each back end
// adds how they are emitted.
struct KernelFamily {
  using LayoutTest = bool (*)(const Node& node, int index, const Operand& operand);

  bool takes_epilogue = false;  // They can apply any elementwise program to their result; see Fused.
  int most_results = 1;         // Of a region.
  bool shifts_stores = false;   // Of a region: see StoreShift.
  // For Layouts::natural: whether they can use an input, or write a result, where it lies. If not, it is
  // copied from or to a dense tensor in the operation's Order, which they must take. An epilogue's inputs are
  // not asked about. A constant is never copied at run time: if refused, it is stored in that order.
  LayoutTest can_read = nullptr;
  LayoutTest can_write = nullptr;
  int row_alignment = 1;  // In bytes. The innermost axis of such a dense tensor is padded to it.
};

// Has a region store its one result at places that depend on data, among other elements that stay. Both are
// instructions of its program.
struct StoreShift {
  int offset = 0;     // In elements, from the output's own place. A multiple of kAlignment.
  int condition = 0;  // Where it is false, nothing is stored.

  static constexpr int kAlignment = 8;
};

// One node to be run, with the places of its operands settled. Outputs overlap neither each other nor
// inputs, but see Traits::updates_in_place. The node's own operands give the types before layout, and nothing
// more.
struct Task {
  const KernelFamily* family = nullptr;
  const Op* op = nullptr;            // Never Fused: that is split into these.
  const Region* epilogue = nullptr;  // Its loads read `epilogue_inputs`.
  const Fused* fused = nullptr;
  std::vector<Operand> inputs;
  std::vector<Operand> prologue_inputs;
  std::vector<Operand> epilogue_inputs;
  std::vector<Operand> outputs;
  std::vector<std::string> origins;  // The names of the model's nodes that it stands for.
  std::optional<StoreShift> shift;

  template <class T>
  const T* as() const {
    return dynamic_cast<const T*>(op);
  }
};

struct StepTime {
  std::vector<std::string> origins;
  double seconds = 0;
};

// Every back end runs Map with operands of any layout, and all of ir/ops/ordered.h. The rest is optional.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string target() const = 0;

  // Whether it computes in this 16-bit float type. If not, the operands of products are widened to f32.
  virtual bool computes_in(DType type) const = 0;

  // The family that runs a node, or null for a composite that has to be expanded. It is also asked before
  // fusion, and before precision is assigned, so f32 operands may later become a type that it computes_in.
  virtual const KernelFamily* family_of(const Node& node) const = 0;
  bool has_kernel(const Node& node) const { return family_of(node) != nullptr; }
  // The same, once precision is assigned: for its operands as they are.
  virtual bool runs_as_typed(const Node& node) const { return has_kernel(node); }
  // The family that runs every Map.
  virtual const KernelFamily& regions() const = 0;

  // For a product: whether it can have a prologue, pair its columns, reduce, and store two tensors. See
  // Fused.
  virtual bool fuses_rows(const Node& /*node*/) const { return false; }
  // For a MatMul or a Conv of codes that it has a kernel for: whether that beats the same product in float.
  virtual bool gains_from_8_bits(const Node& /*node*/, CodeSource /*source*/) const { return true; }
  // For an Attention: whether its kernels can quantise their result.
  virtual bool stores_codes(const Node& /*node*/) const { return false; }

  // Its own rewrites, such as a convolution restated for its kernels. Runs after the general
  // simplifications, before composites are expanded and anything is fused.
  virtual void prepare(Graph& /*graph*/) const {}
  // Those of them that join layers, and so must come before the layers get their scales.
  virtual void prepare_to_quantize(Graph& /*graph*/) const {}

  // What it multiplies a product's f32 operands in: "fp32", "tf32" or "bf16".
  virtual std::string precision_of_f32(const Task& /*task*/) const { return "fp32"; }

  // Appends the steps of a task. They are skipped at run time if every output is empty.
  virtual void emit(const Task& task, BlockBuilder& block) = 0;

  // Whether to make a fusion that can lose, or nothing to have it timed against its parts.
  virtual std::optional<bool> settles_fusion(const std::string& /*kind*/, bool is_likely_gain) const {
    return is_likely_gain;
  }
  // Times the steps that only one of two plans has, which were lowered on trial. Those of `fused` count as
  // negative. Nothing if they cannot be timed.
  virtual std::optional<std::vector<StepTime>> time_savings(const plan::Plan& /*parts*/,
                                                            const plan::Plan& /*fused*/) {
    return std::nullopt;
  }
  // The seconds of a whole run of such a plan, if it is so short that its steps' own times may mislead.
  virtual std::optional<double> time_run(plan::Plan& /*plan*/) { return std::nullopt; }
  // Called once, on the whole plan: the place to compile and to tune.
  virtual void finish(plan::Plan& /*plan*/) {}

  // For BlockBuilder::scratch_fits: that of Options, and the symbol Plan::lean_symbol.
  std::size_t scratch_limit = 0;
  Dim is_lean = 0;
  bool is_on_trial = false;  // The steps that it emits are only to be timed.
};

}  // namespace ingot
