// Runs a model in ONNX Runtime with Ingot's provider, on inputs of zeros.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: in_onnxruntime libingot_onnxruntime.so MODEL\n";
    return 2;
  }
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  Ort::Env environment;
  environment.RegisterExecutionProviderLibrary("ingot", argv[1]);
  std::vector<Ort::ConstEpDevice> devices;
  for (const Ort::ConstEpDevice& device : environment.GetEpDevices()) {
    if (std::string(device.EpName()) == "IngotExecutionProvider") devices.push_back(device);
  }
  Ort::SessionOptions options;
  options.AppendExecutionProvider_V2(environment, devices,
                                     std::unordered_map<std::string, std::string>{{"precision", "fp16"}});
  Ort::Session session(environment, argv[2], options);

  Ort::IoBinding binding(session);
  Ort::AllocatorWithDefaultOptions allocator;
  const std::vector<std::string> inputs = session.GetInputNames();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Ort::TypeInfo type = session.GetInputTypeInfo(i);
    std::vector<std::int64_t> shape = type.GetTensorTypeAndShapeInfo().GetShape();
    std::replace(shape.begin(), shape.end(), -1, 1);
    Ort::Value zeros = Ort::Value::CreateTensor(allocator, shape.data(), shape.size(),
                                                type.GetTensorTypeAndShapeInfo().GetElementType());
    std::memset(zeros.GetTensorMutableRawData(), 0, zeros.GetTensorSizeInBytes());
    binding.BindInput(inputs[i].c_str(), zeros);
  }
  for (const std::string& name : session.GetOutputNames())
    binding.BindOutput(name.c_str(), allocator.GetInfo());
  session.Run({}, binding);
  for (const Ort::Value& output : binding.GetOutputValues())
    std::cout << "An output of " << output.GetTensorTypeAndShapeInfo().GetElementCount() << " elements\n";
} catch (const Ort::Exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
