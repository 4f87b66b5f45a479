#include "cpu/compile/backend.h"

#include "base/error.h"
#include "cpu/compile/emit.h"

namespace ingot::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  std::string target() const override { return "cpu"; }
  bool computes_in(DType /*type*/) const override { return false; }
  bool has_kernel(const Node& /*node*/) const override { return false; }
  bool takes_epilogue(const Node& /*node*/) const override { return false; }

  bool can_read(const Node& /*node*/, int /*index*/, const Operand& operand) const override {
    return operand.layout.is_dense();
  }
  bool can_write(const Node& /*node*/, int /*index*/, const Operand& operand) const override {
    return operand.layout.is_dense();
  }

  void emit(const Task& task, BlockBuilder& block) override {
    if (const auto* map = task.as<Map>()) return emit_map(*map, task.inputs, task.outputs[0], block);
    if (const auto* scan = task.as<Scan>()) return emit_scan(*scan, task, block);
    if (const auto* sort = task.as<Sort>()) return emit_sort(*sort, task, block);
    if (const auto* scatter = task.as<Scatter>()) return emit_scatter(*scatter, task, block);
    fail(Code::internal, "internal error: the CPU has no kernel for {}", task.op->name());
  }
};

}  // namespace

std::unique_ptr<Backend> make_backend(DType /*precision*/) { return std::make_unique<CpuBackend>(); }

}  // namespace ingot::cpu
