#include "settings_check.h"

#include "common.h"

namespace ingot::trt {
namespace {

using nvinfer1::BuilderFlag;

// The others take effect, only permit something, or ask for what Ingot always does.
constexpr std::pair<BuilderFlag, const char*> kFlagsWithoutEffect[] = {
    {BuilderFlag::kDEBUG, "DEBUG"},
    {BuilderFlag::kDISABLE_COMPILATION_CACHE, "DISABLE_COMPILATION_CACHE"},
    {BuilderFlag::kDISABLE_TIMING_CACHE, "DISABLE_TIMING_CACHE"},
    {BuilderFlag::kDISTRIBUTIVE_INDEPENDENCE, "DISTRIBUTIVE_INDEPENDENCE"},
    {BuilderFlag::kEDITABLE_TIMING_CACHE, "EDITABLE_TIMING_CACHE"},
    {BuilderFlag::kERROR_ON_TIMING_CACHE_MISS, "ERROR_ON_TIMING_CACHE_MISS"},
    {BuilderFlag::kMONITOR_MEMORY, "MONITOR_MEMORY"},
    {BuilderFlag::kSPARSE_WEIGHTS, "SPARSE_WEIGHTS"},
    {BuilderFlag::kSTRICT_NANS, "STRICT_NANS"},
    {BuilderFlag::kSTRIP_PLAN, "STRIP_PLAN"}};

}  // namespace

void check_settings(const Definition& definition, const BuildSettings& settings, const Log& log) {
  if (!definition.refused_edit.empty())
    refuse("the network lacks a change that was refused: {}", definition.refused_edit);
  if (settings.capability != nvinfer1::EngineCapability::kSTANDARD ||
      settings.has(BuilderFlag::kSAFETY_SCOPE))
    refuse("Ingot builds only standard engines, and none for the safety runtime or a DLA");
  if (settings.platform != nvinfer1::RuntimePlatform::kSAME_AS_BUILD)
    refuse("Ingot cannot build for another platform; it runs only on Linux");
  if (settings.wants_dla && !settings.has(BuilderFlag::kGPU_FALLBACK))
    refuse("Ingot has no DLA back end; set the flag GPU_FALLBACK to run on the GPU");

  if (settings.wants_dla) log(kWarning, "Ingot has no DLA back end, so the whole network runs on the GPU");
  const bool chooses_precision = settings.has(BuilderFlag::kFP16) || settings.has(BuilderFlag::kBF16) ||
                                 settings.has(BuilderFlag::kINT8);
  if (definition.is_strongly_typed && chooses_precision)
    log(kWarning, "the network is strongly typed, so the flags FP16, BF16 and INT8 have no effect");
  if (settings.has_algorithm_selector)
    log(kWarning, "Ingot chooses its own kernels, and never calls an algorithm selector");
  for (const std::string& library : settings.plugin_libraries)
    log(kWarning, fmt::format("'{}' is not stored in the engine; load it before the engine", library));
  for (const auto& [flag, name] : kFlagsWithoutEffect) {
    if (settings.has(flag)) log(kWarning, fmt::format("the flag {} has no effect in Ingot", name));
  }
}

}  // namespace ingot::trt
