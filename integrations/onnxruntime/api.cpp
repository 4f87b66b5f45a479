#include "api.h"

#include "ingot/error.h"

namespace ingot::ort {

const OrtApi* api = nullptr;

void check(OrtStatus* status) {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, api->ReleaseStatus);
  throw Error(Code::internal, std::string("ONNX Runtime says: ") + api->GetErrorMessage(status));
}

OrtStatus* guarded(const std::function<void()>& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const Error& error) {
    const Code code = error.code();
    const bool is_callers = code == Code::bad_argument || code == Code::bad_shape || code == Code::bad_type;
    return api->CreateStatus(is_callers ? ORT_INVALID_ARGUMENT : ORT_FAIL, error.what());
  } catch (const std::exception& error) {
    return api->CreateStatus(ORT_FAIL, error.what());
  }
}

void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) {
  api->ReleaseStatus(api->Logger_LogMessage(logger, level, message.c_str(), "ingot", 0, kProviderName));
}

std::vector<const OrtNode*> nodes_of(const OrtGraph* graph) {
  return list(api->Graph_GetNumNodes, api->Graph_GetNodes, graph);
}

Values inputs_of(const OrtNode* node) { return list(api->Node_GetNumInputs, api->Node_GetInputs, node); }
Values outputs_of(const OrtNode* node) { return list(api->Node_GetNumOutputs, api->Node_GetOutputs, node); }

std::string name_of(const OrtValueInfo* value) {
  return value == nullptr ? "" : get(api->GetValueInfoName, value);
}

std::string key_of(const OrtNode* node) {
  for (const OrtValueInfo* output : outputs_of(node)) {
    if (output != nullptr) return name_of(output);
  }
  return {};
}

TensorType type_of(const OrtValue* tensor) {
  const Owned<OrtTensorTypeAndShapeInfo> info(get(api->GetTensorTypeAndShape, tensor),
                                              api->ReleaseTensorTypeAndShapeInfo);
  const OrtTensorTypeAndShapeInfo* view = info.get();
  return {get(api->GetTensorElementType, view), list(api->GetDimensionsCount, api->GetDimensions, view)};
}

}  // namespace ingot::ort
