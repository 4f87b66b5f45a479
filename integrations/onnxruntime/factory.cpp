// What ONNX Runtime looks for in the library.
#include "ingot/engine.h"
#include "ingot/export.h"
#include "provider.h"

namespace ingot::ort {
namespace {

// ONNX Runtime does not find every GPU. So the provider stands on the CPU device, and Ingot finds its own.
void offer_on_cpu(OrtEpFactory* factory, const OrtHardwareDevice* const* hardware, std::size_t count,
                  OrtEpDevice** offers, std::size_t room, std::size_t* offered) {
  *offered = 0;
  for (std::size_t i = 0; i < count && room > 0; ++i) {
    if (api->HardwareDevice_Type(hardware[i]) != OrtHardwareDeviceType_CPU) continue;
    check(api->GetEpApi()->CreateEpDevice(factory, hardware[i], nullptr, nullptr, offers));
    *offered = 1;
    return;
  }
}

OrtEpFactory* make_factory() {
  auto* factory = new OrtEpFactory{};
  factory->ort_version_supported = kApiVersion;
  factory->GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory->GetVendor = [](const OrtEpFactory*) noexcept { return "Ingot"; };
  factory->GetVendorId = [](const OrtEpFactory*) noexcept { return std::uint32_t{0}; };
  factory->GetVersion = [](const OrtEpFactory*) noexcept {
    static const std::string release = version();
    return release.c_str();
  };
  factory->GetSupportedDevices = [](auto... arguments) noexcept {
    return guarded([&] { offer_on_cpu(arguments...); });
  };
  factory->CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*,
                         std::size_t, const OrtSessionOptions* session, const OrtLogger* logger,
                         OrtEp** provider) noexcept {
    return guarded([&] { *provider = new Provider(session, logger); });
  };
  factory->ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };

  // Tensors pass in ONNX Runtime's own host memory.
  factory->IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  factory->CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
    *transfer = nullptr;
    return nullptr;
  };
  return factory;
}

}  // namespace
}  // namespace ingot::ort

extern "C" INGOT_API OrtStatus* CreateEpFactories(const char* /*name*/, const OrtApiBase* base,
                                                  const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                                  std::size_t room, std::size_t* count) {
  using namespace ingot::ort;
  api = base->GetApi(kApiVersion);
  if (api == nullptr)
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "Ingot needs ONNX Runtime 1.24 or later");
  *count = 0;
  return guarded([&] {
    if (room > 0) factories[(*count)++] = make_factory();
  });
}

extern "C" INGOT_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}
