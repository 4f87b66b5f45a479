// emulate_fp16 MODEL INPUT OUTPUT: runs a model as the passes for an H100 leave it in FP16, but in the
// reference evaluator. The model has one input of fixed shape, and the two files are raw elements.
#include <fstream>

#include "cuda/backend.h"
#include "frontend/onnx/import.h"
#include "ir/evaluate.h"
#include "lower/compile.h"

using namespace ingot;

int main(int count, char** arguments) {
  if (count != 4) return 2;
  const std::unique_ptr<Graph> graph = onnx::import_model(*onnx::open_model(arguments[1]));
  const CompileOptions options{.precision = DType::f16};
  const std::unique_ptr<Backend> backend = cuda::make_backend({.target = "sm_90", .precision = DType::f16});
  Reasons reasons;
  for (const Pass& pass : pipeline(*backend, options, reasons)) pass.run(*graph);

  const Type& type = graph->inputs.at(0).value.type();
  const Array input = Array::allocate(type.dtype, values_of(type.shape));
  std::ifstream(arguments[2]).read(input.as<char>(), static_cast<std::streamsize>(input.bytes()));
  const Array output = evaluate(*graph, {input}).at(0).dense();
  std::ofstream(arguments[3]).write(output.as<char>(), static_cast<std::streamsize>(output.bytes()));
}
