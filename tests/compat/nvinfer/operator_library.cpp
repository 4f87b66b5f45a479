// A library with one of Ingot's own custom operators. It links nothing of Ingot's.
#include <algorithm>

#include "ingot/operator.h"

namespace {

class Reverse final : public ingot::CustomOperator {
 public:
  std::vector<ingot::TensorType> infer(std::vector<ingot::TensorType>& inputs) override {
    return {inputs[0]};
  }
  void run_cpu(const ingot::OperatorCall& call) override {
    const float* x = call.inputs[0].as<float>();
    std::reverse_copy(x, x + call.inputs[0].shape[0], call.outputs[0].as<float>());
  }
};

}  // namespace

void ingot_operators(std::map<std::string, ingot::OperatorFactory>& operators) {
  operators["test.Reverse"] = [](const ingot::Attributes&) { return std::make_unique<Reverse>(); };
}
