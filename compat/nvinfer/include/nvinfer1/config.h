// IBuilderConfig, and the objects that it takes.
#pragma once

#include <climits>

#include "ingot/tensorrt/build.h"
#include "nvinfer1/algorithms.h"
#include "nvinfer1/hints.h"
#include "nvinfer1/layer.h"

namespace nvinfer1 {

class IOptimizationProfile : public facade::ProfileHints {
 public:
  using ProfileHints::ProfileHints;

  bool setDimensions(char const* inputName, OptProfileSelector select, Dims const& dims) noexcept {
    return succeeds(
        [&] { settings_->shapes[facade::text(inputName)].at(indexOf(select)) = facade::toShape(dims); });
  }
  Dims getDimensions(char const* inputName, OptProfileSelector select) const noexcept {
    auto const found = settings_->shapes.find(inputName == nullptr ? "" : inputName);
    return found == settings_->shapes.end() ? facade::invalidDims()
                                            : facade::toDims(found->second[indexOf(select)]);
  }

  bool setShapeValues(char const* inputName, OptProfileSelector select, std::int32_t const* values,
                      std::int32_t count) noexcept {
    return setValues(inputName, select, values, count);
  }
  bool setShapeValuesV2(char const* inputName, OptProfileSelector select, std::int64_t const* values,
                        std::int32_t count) noexcept {
    return setValues(inputName, select, values, count);
  }
  std::int32_t getNbShapeValues(char const* inputName) const noexcept {
    auto const found = settings_->values.find(inputName == nullptr ? "" : inputName);
    return found == settings_->values.end() ? -1 : static_cast<std::int32_t>(found->second[0].size());
  }

  std::int64_t const* getShapeValuesV2(char const* inputName, OptProfileSelector select) const noexcept {
    return getNbShapeValues(inputName) < 0 ? nullptr : settings_->values[inputName][indexOf(select)].data();
  }
  std::int32_t const* getShapeValues(char const* inputName, OptProfileSelector select) const noexcept {
    if (getNbShapeValues(inputName) < 0) return nullptr;
    facade::core::Shape const& values = settings_->values[inputName][indexOf(select)];
    return narrowValues_.keep(values);
  }

  bool isValid() const noexcept {
    for (auto const& input : settings_->shapes) {
      auto const& range = input.second;
      if (range[0].size() != range[1].size() || range[1].size() != range[2].size()) return false;
      for (std::size_t axis = 0; axis < range[0].size(); ++axis) {
        if (range[0][axis] < 0 || range[0][axis] > range[1][axis] || range[1][axis] > range[2][axis])
          return false;
      }
    }
    return true;
  }

  // Not TensorRT's.
  std::shared_ptr<facade::core::ProfileSettings> const& core() const noexcept { return settings_; }

 private:
  static std::size_t indexOf(OptProfileSelector select) { return static_cast<std::size_t>(select); }

  template <class Integer>
  bool setValues(char const* inputName, OptProfileSelector select, Integer const* values,
                 std::int32_t count) noexcept {
    return succeeds([&] {
      settings_->values[facade::text(inputName)].at(indexOf(select)).assign(values, values + count);
    });
  }

  mutable facade::NarrowValues narrowValues_;
  std::shared_ptr<facade::core::ProfileSettings> settings_ =
      std::make_shared<facade::core::ProfileSettings>();
};

struct TimingCacheKey {
  std::uint8_t data[16];
};

struct TimingCacheValue {
  std::uint64_t tacticHash;
  float timingMSec;
  enum : std::uint64_t { kINVALID_TACTIC_HASH = UINT64_MAX };
};

// It holds nothing: Ingot keeps timings in its own cache folder, for every build.
class ITimingCache {
 public:
  virtual ~ITimingCache() = default;
  IHostMemory* serialize() const noexcept {
    return new IHostMemory(
        {facade::core::kTimingCacheNote, sizeof facade::core::kTimingCacheNote - 1, nullptr});
  }
  bool combine(ITimingCache const& /*other*/, bool /*ignoreMismatch*/) noexcept { return true; }
  bool reset() noexcept { return true; }
  std::int64_t queryKeys(TimingCacheKey* /*keys*/, std::int64_t /*capacity*/) const noexcept { return 0; }
  TimingCacheValue query(TimingCacheKey const& /*key*/) const noexcept {
    return {TimingCacheValue::kINVALID_TACTIC_HASH, -1};
  }
  bool update(TimingCacheKey const& /*key*/, TimingCacheValue const& /*value*/) noexcept { return false; }
};

class IBuilderConfig : public facade::ConfigHints {
 public:
  using ConfigHints::ConfigHints;

  void setFlags(BuilderFlags flags) noexcept { settings_.flags = flags; }
  BuilderFlags getFlags() const noexcept { return settings_.flags; }
  void setFlag(BuilderFlag flag) noexcept { settings_.flags |= facade::bitOf(flag); }
  void clearFlag(BuilderFlag flag) noexcept { settings_.flags &= ~facade::bitOf(flag); }
  bool getFlag(BuilderFlag flag) const noexcept { return settings_.has(flag); }

  // The workspace bounds the kernels' scratch memory, and nothing else.
  void setMemoryPoolLimit(MemoryPoolType pool, std::size_t bytes) noexcept { pools_[pool] = bytes; }
  std::size_t getMemoryPoolLimit(MemoryPoolType pool) const noexcept {
    return pools_.count(pool) != 0 ? pools_.at(pool) : static_cast<std::size_t>(LLONG_MAX);
  }
  void setMaxWorkspaceSize(std::size_t bytes) noexcept {
    setMemoryPoolLimit(MemoryPoolType::kWORKSPACE, bytes);
  }
  std::size_t getMaxWorkspaceSize() const noexcept { return getMemoryPoolLimit(MemoryPoolType::kWORKSPACE); }

  std::int32_t addOptimizationProfile(IOptimizationProfile const* profile) noexcept {
    return attempt(-1, [&] {
      if (profile == nullptr || !profile->isValid())
        facade::core::fail("a profile needs min <= opt <= max for each of its inputs");
      profiles_.push_back(profile->core());
      return getNbOptimizationProfiles() - 1;
    });
  }
  std::int32_t getNbOptimizationProfiles() const noexcept {
    return static_cast<std::int32_t>(profiles_.size());
  }

  void setInt8Calibrator(IInt8Calibrator* calibrator) noexcept { calibrator_ = calibrator; }
  IInt8Calibrator* getInt8Calibrator() const noexcept { return calibrator_; }
  bool setCalibrationProfile(IOptimizationProfile const* profile) noexcept {
    calibrationProfile_ = profile;
    settings_.calibration_profile = profile == nullptr ? facade::core::ProfileSettings() : *profile->core();
    return true;
  }
  IOptimizationProfile const* getCalibrationProfile() const noexcept { return calibrationProfile_; }

  void setProgressMonitor(IProgressMonitor* monitor) noexcept { monitor_ = monitor; }
  IProgressMonitor* getProgressMonitor() const noexcept { return monitor_; }
  void setBuilderOptimizationLevel(std::int32_t level) noexcept { settings_.optimization_level = level; }
  std::int32_t getBuilderOptimizationLevel() const noexcept { return settings_.optimization_level; }
  void setProfilingVerbosity(ProfilingVerbosity verbosity) noexcept { verbosity_ = verbosity; }
  ProfilingVerbosity getProfilingVerbosity() const noexcept { return verbosity_; }

  ITimingCache* createTimingCache(void const* /*blob*/, std::size_t /*size*/) const noexcept {
    return new ITimingCache;
  }
  bool setTimingCache(ITimingCache const& cache, bool /*ignoreMismatch*/) noexcept {
    timingCache_ = &cache;
    return true;
  }
  ITimingCache const* getTimingCache() const noexcept { return timingCache_; }

  // A build that asks for the DLA fails, unless it may fall back to the GPU.
  void setDefaultDeviceType(DeviceType type) noexcept { settings_.wants_dla = type == DeviceType::kDLA; }
  DeviceType getDefaultDeviceType() const noexcept {
    return settings_.wants_dla ? DeviceType::kDLA : DeviceType::kGPU;
  }
  void setDeviceType(ILayer const* layer, DeviceType type) noexcept { devices_[layer] = type; }
  DeviceType getDeviceType(ILayer const* layer) const noexcept {
    return isDeviceTypeSet(layer) ? devices_.at(layer) : getDefaultDeviceType();
  }
  bool isDeviceTypeSet(ILayer const* layer) const noexcept { return devices_.count(layer) != 0; }
  void resetDeviceType(ILayer const* layer) noexcept { devices_.erase(layer); }
  bool canRunOnDLA(ILayer const* /*layer*/) const noexcept { return false; }

  void setPreviewFeature(PreviewFeature feature, bool enable) noexcept {
    if (enable != getPreviewFeature(feature)) warnOfNoEffect("a preview feature");
    previews_[feature] = enable;
  }
  bool getPreviewFeature(PreviewFeature feature) const noexcept {
    return previews_.count(feature) != 0 && previews_.at(feature);
  }
  void setQuantizationFlag(QuantizationFlag flag) noexcept {
    setQuantizationFlags(getQuantizationFlags() | facade::bitOf(flag));
  }
  void clearQuantizationFlag(QuantizationFlag flag) noexcept {
    setQuantizationFlags(getQuantizationFlags() & ~facade::bitOf(flag));
  }
  bool getQuantizationFlag(QuantizationFlag flag) const noexcept {
    return (getQuantizationFlags() & facade::bitOf(flag)) != 0;
  }

  // The build refuses these, or warns of them.
  void setEngineCapability(EngineCapability capability) noexcept { settings_.capability = capability; }
  EngineCapability getEngineCapability() const noexcept { return settings_.capability; }
  void setRuntimePlatform(RuntimePlatform platform) noexcept { settings_.platform = platform; }
  RuntimePlatform getRuntimePlatform() const noexcept { return settings_.platform; }
  void setAlgorithmSelector(IAlgorithmSelector* selector) noexcept { selector_ = selector; }
  IAlgorithmSelector* getAlgorithmSelector() const noexcept { return selector_; }
  void setPluginsToSerialize(char const* const* paths, std::int32_t count) noexcept {
    settings_.plugin_libraries.assign(paths, paths + count);
  }
  std::int32_t getNbPluginsToSerialize() const noexcept {
    return static_cast<std::int32_t>(settings_.plugin_libraries.size());
  }
  char const* getPluginToSerialize(std::int32_t index) const noexcept {
    return orNull([&] { return settings_.plugin_libraries.at(index).c_str(); });
  }
  char const* getAllBuildRoutes() const noexcept { return ""; }

  void reset() noexcept {
    settings_ = {};
    profiles_.clear();
    pools_.clear();
    previews_.clear();
    devices_.clear();
    verbosity_ = ProfilingVerbosity::kLAYER_NAMES_ONLY;
    calibrator_ = nullptr;
    calibrationProfile_ = nullptr;
    monitor_ = nullptr;
    selector_ = nullptr;
    timingCache_ = nullptr;
  }

  // Not TensorRT's.
  facade::core::BuildSettings core() const {
    facade::core::BuildSettings settings = settings_;
    settings.workspace = std::max<std::size_t>(getMaxWorkspaceSize(), 1);
    settings.is_detailed = verbosity_ == ProfilingVerbosity::kDETAILED;
    settings.has_algorithm_selector = selector_ != nullptr;
    for (auto const& layer : devices_) settings.wants_dla |= layer.second == DeviceType::kDLA;
    for (auto const& profile : profiles_) settings.profiles.push_back(*profile);
    if (monitor_ != nullptr) settings.monitor = adapt(monitor_);
    if (calibrator_ != nullptr && getFlag(BuilderFlag::kINT8)) settings.calibrator = adapt(calibrator_);
    return settings;
  }

 private:
  static std::shared_ptr<facade::core::ProgressMonitor> adapt(IProgressMonitor* monitor) {
    auto const adapted = std::make_shared<facade::core::ProgressMonitor>();
    adapted->start = [=](facade::Text const& phase, int steps) {
      monitor->phaseStart(phase.c_str(), nullptr, steps);
    };
    adapted->step = [=](facade::Text const& phase, int step) {
      return monitor->stepComplete(phase.c_str(), step);
    };
    adapted->finish = [=](facade::Text const& phase) { monitor->phaseFinish(phase.c_str()); };
    return adapted;
  }

  static std::shared_ptr<facade::core::Calibrator> adapt(IInt8Calibrator* calibrator) {
    auto const adapted = std::make_shared<facade::core::Calibrator>();
    adapted->algorithm = calibrator->getAlgorithm();
    adapted->batch_size = calibrator->getBatchSize();
    adapted->next_batch = [=](std::vector<facade::Text> const& names) {
      std::vector<char const*> texts;
      for (facade::Text const& name : names) texts.push_back(name.c_str());
      std::vector<void*> addresses(names.size());
      if (!calibrator->getBatch(addresses.data(), texts.data(), static_cast<std::int32_t>(names.size())))
        addresses.clear();
      return addresses;
    };
    adapted->read_cache = [=] {
      std::size_t length = 0;
      auto const* const cache = static_cast<char const*>(calibrator->readCalibrationCache(length));
      return cache == nullptr ? facade::Text() : facade::Text(cache, length);
    };
    adapted->write_cache = [=](facade::Text const& cache) {
      calibrator->writeCalibrationCache(cache.data(), cache.size());
    };
    return adapted;
  }

  facade::core::BuildSettings settings_;
  std::vector<std::shared_ptr<facade::core::ProfileSettings>> profiles_;
  std::map<MemoryPoolType, std::size_t> pools_;
  std::map<PreviewFeature, bool> previews_;
  std::map<ILayer const*, DeviceType> devices_;
  IAlgorithmSelector* selector_ = nullptr;
  ProfilingVerbosity verbosity_ = ProfilingVerbosity::kLAYER_NAMES_ONLY;
  IInt8Calibrator* calibrator_ = nullptr;
  IOptimizationProfile const* calibrationProfile_ = nullptr;
  IProgressMonitor* monitor_ = nullptr;
  ITimingCache const* timingCache_ = nullptr;
};

}  // namespace nvinfer1
