// Operators of the user's own, for the nodes of a model that Ingot does not know.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingot/attribute.h"
#include "ingot/context.h"
#include "ingot/symbolic_size.h"
#include "ingot/version.h"

namespace ingot {

struct TensorType {
  DType dtype = DType::f32;
  std::vector<SymbolicSize> shape;
};

// The tensors are dense and row-major, and no output overlaps another tensor.
struct OperatorCall {
  std::vector<TensorView> inputs;
  std::vector<TensorView> outputs;
  void* scratch = nullptr;  // What `prepare` asked for, where the tensors are.
  Stream stream = nullptr;
};

// One node's operator. The build makes one, and so does each context at its first run; each is for one thread
// at a time. Any of these may throw.
class CustomOperator {
 public:
  virtual ~CustomOperator() = default;

  // ---- While building

  // The shape rule. It may change an input's `dtype`, to have that input converted.
  virtual std::vector<TensorType> infer(std::vector<TensorType>& inputs) = 0;
  // Asked after `infer`. The engine stores the answer, and contexts make their operators from it, in place of
  // the node's attributes. It is asked again whenever the engine is planned again: for another device, by a
  // later release, or in a refit. So the answer must follow from the node's attributes and input types.
  virtual std::optional<Attributes> save() const { return std::nullopt; }

  // ---- While running

  // Called before the first run with new shapes; the addresses are null. Returns the bytes of scratch needed.
  virtual std::size_t prepare(const OperatorCall& /*call*/) { return 0; }
  virtual void run_cpu(const OperatorCall& call) = 0;
  // Puts its work on `call.stream`, with the engine's CUDA context current. If it neither waits nor
  // allocates, the run can be captured in a CUDA graph.
  virtual void run_cuda(const OperatorCall& /*call*/) {}
  // Without it, an engine on a GPU takes the tensors to the host and back, for `run_cpu`.
  virtual bool has_cuda() const { return false; }
};

using OperatorFactory = std::function<std::unique_ptr<CustomOperator>(const Attributes&)>;

// `name` is a node's "domain.OpType", which comes before Ingot's own operator of that name, or its "OpType"
// in any domain, which comes after. A process must register an operator before it builds or loads an engine
// that has it. An empty factory takes the name away again. Safe from any thread.
INGOT_API void register_operator(const std::string& name, OperatorFactory factory);

// Opens a shared library for good, and registers what its `ingot_operators` gives, if it has that function.
// It refuses one that was compiled for another minor release.
INGOT_API void load_operators(const std::filesystem::path& library);

}  // namespace ingot

// For a library of operators to define.
extern "C" INGOT_API void ingot_operators(std::map<std::string, ingot::OperatorFactory>& operators);

// The types above may change with a minor release, so such a library exports the one that it was compiled
// for. It is weak and not inline, since the loader makes all libraries share one copy of an inline variable.
// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" INGOT_API __attribute__((weak)) const int compiled_for_ingot =
    INGOT_VERSION_MAJOR * 1000 + INGOT_VERSION_MINOR;
