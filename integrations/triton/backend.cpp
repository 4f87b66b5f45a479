// The functions that Triton looks for in a back end.
#include <memory>

#include "ingot/operator.h"
#include "instance.h"
#include "notation/notation.h"

using namespace ingot::triton;

namespace {

// The interface of Triton 2.39, the first that has all of api.h.
constexpr std::uint32_t kMajorVersion = 1;
constexpr std::uint32_t kLeastMinorVersion = 16;

template <class Work>
TRITONSERVER_Error* reporting_failure(const Work& work) try {
  work();
  return nullptr;
} catch (const std::exception& failure) {
  return error_for(failure);
}

Model* model_of(TRITONBACKEND_Model* model) {
  return static_cast<Model*>(get(TRITONBACKEND_ModelState, model));
}

Instance* instance_of(TRITONBACKEND_ModelInstance* instance) {
  return static_cast<Instance*>(get(TRITONBACKEND_ModelInstanceState, instance));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

TRITONSERVER_Error* TRITONBACKEND_Initialize(TRITONBACKEND_Backend* backend) {
  return reporting_failure([&] {
    std::uint32_t major = 0;
    std::uint32_t minor = 0;
    check(TRITONBACKEND_ApiVersion(&major, &minor));
    if (major != kMajorVersion || minor < kLeastMinorVersion) {
      fail(ingot::Code::unsupported,
           "this Triton has version {}.{} of the back ends' interface, and Ingot needs {}.{}", major, minor,
           kMajorVersion, kLeastMinorVersion);
    }
    // As for TensorRT's own back end.
    for (const std::string& library : ingot::notation::split(settings_of(backend).value("plugins", ""), ';'))
      ingot::load_operators(library);
  });
}

TRITONSERVER_Error* TRITONBACKEND_ModelInitialize(TRITONBACKEND_Model* model) {
  return reporting_failure([&] { check(TRITONBACKEND_ModelSetState(model, new Model(model))); });
}

TRITONSERVER_Error* TRITONBACKEND_ModelFinalize(TRITONBACKEND_Model* model) {
  return reporting_failure([&] { delete model_of(model); });
}

TRITONSERVER_Error* TRITONBACKEND_ModelInstanceInitialize(TRITONBACKEND_ModelInstance* instance) {
  return reporting_failure([&] {
    Model& model = *model_of(get(TRITONBACKEND_ModelInstanceModel, instance));
    check(TRITONBACKEND_ModelInstanceSetState(instance, new Instance(instance, model)));
  });
}

TRITONSERVER_Error* TRITONBACKEND_ModelInstanceFinalize(TRITONBACKEND_ModelInstance* instance) {
  return reporting_failure([&] { delete instance_of(instance); });
}

// An error from here would tell the server that the requests are still its own.
TRITONSERVER_Error* TRITONBACKEND_ModelInstanceExecute(TRITONBACKEND_ModelInstance* instance,
                                                       TRITONBACKEND_Request** requests,
                                                       std::uint32_t count) {
  log_if_failed(reporting_failure([&] { instance_of(instance)->execute({requests, count}); }));
  return nullptr;
}

}  // extern "C"
#pragma GCC visibility pop
