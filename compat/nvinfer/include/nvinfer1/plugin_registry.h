#pragma once

#include <map>
#include <mutex>

#include "nvinfer1/built_in_plugins.h"
#include "nvinfer1/plugin_v2_adapter.h"
#include "nvinfer1/plugin_v3_adapter.h"

namespace nvinfer1 {

// A view of the process's one registry, which is in the library.
class IPluginRegistry final {
 public:
  using PluginLibraryHandle = void*;

  bool registerCreator(IPluginCreatorInterface& creator, char const* pluginNamespace) noexcept {
    if (auto* const older = creator.ingotV1()) {
      older->setPluginNamespace(facade::core::lasting_text(facade::textOrEmpty(pluginNamespace)));
      return enter<facade::CreatorV2Adapter>(*older, pluginNamespace);
    }
    auto* const newer = creator.ingotV3();
    return newer != nullptr && enter<facade::CreatorV3Adapter>(*newer, pluginNamespace);
  }
  bool deregisterCreator(IPluginCreatorInterface const& creator) noexcept {
    return facade::core::deregister_creator(&creator);
  }

  IPluginCreatorInterface* getCreator(char const* name, char const* version,
                                      char const* pluginNamespace = "") noexcept {
    auto const found = facade::core::find_creator(
        {facade::textOrEmpty(name), facade::textOrEmpty(version), facade::textOrEmpty(pluginNamespace)});
    std::lock_guard<std::mutex> const lock(mutex_);
    return found ? objectOf(found) : nullptr;
  }
  IPluginCreator* getPluginCreator(char const* name, char const* version,
                                   char const* pluginNamespace = "") noexcept {
    IPluginCreatorInterface* const creator = getCreator(name, version, pluginNamespace);
    return creator == nullptr ? nullptr : creator->ingotV1();
  }
  IPluginCreatorInterface* const* getAllCreators(std::int32_t* count) noexcept { return list(all_, count); }
  IPluginCreatorInterface* const* getAllCreatorsRecursive(std::int32_t* count) noexcept {
    return list(all_, count);
  }
  IPluginCreator* const* getPluginCreatorList(std::int32_t* count) noexcept { return list(older_, count); }

  PluginLibraryHandle loadLibrary(char const* path) noexcept {
    PluginLibraryHandle loaded = nullptr;
    auto const load = [&] {
      void* const library = facade::core::open_plugin_library(facade::text(path));
      if (void* const setter = facade::core::find_function(library, "setLoggerFinder"))
        reinterpret_cast<void (*)(ILoggerFinder*)>(setter)(&finder_);
      if (!enterListed<IPluginCreatorInterface>(library, "getCreators"))
        enterListed<IPluginCreator>(library, "getPluginCreators");
      loaded = library;
    };
    facade::core::catching(load, [](std::exception const& error) {
      getLogger()->log(ILogger::Severity::kERROR, error.what());
      return false;
    });
    return loaded;
  }
  // The library stays open, since engines may still have its plugins.
  void deregisterLibrary(PluginLibraryHandle handle) noexcept {
    std::lock_guard<std::mutex> const lock(mutex_);
    for (IPluginCreatorInterface* creator : listed_[handle]) deregisterCreator(*creator);
    listed_.erase(handle);
  }

  // The first to ask for a key has its resource cloned, and all share that until the last lets go.
  IPluginResource* acquirePluginResource(char const* key, IPluginResource* resource) noexcept {
    std::lock_guard<std::mutex> const lock(mutex_);
    SharedResource& shared = resources_[facade::textOrEmpty(key)];
    if (shared.users == 0) shared.resource.reset(resource == nullptr ? nullptr : resource->clone());
    shared.users += shared.resource ? 1 : 0;
    return shared.resource.get();
  }
  std::int32_t releasePluginResource(char const* key) noexcept {
    std::lock_guard<std::mutex> const lock(mutex_);
    SharedResource& shared = resources_[facade::textOrEmpty(key)];
    if (shared.users == 0) return -1;
    if (--shared.users > 0) return 0;
    std::unique_ptr<IPluginResource> const last = std::move(shared.resource);
    return last->release();
  }

  // There is one registry, and so no parent.
  bool isParentSearchEnabled() const noexcept { return true; }
  void setParentSearchEnabled(bool /*enabled*/) noexcept {}
  void setErrorRecorder(IErrorRecorder* recorder) noexcept { recorder_ = recorder; }
  IErrorRecorder* getErrorRecorder() const noexcept { return recorder_; }

 private:
  struct SharedResource {
    std::unique_ptr<IPluginResource> resource;
    int users;
  };

  struct Finder final : ILoggerFinder {
    ILogger* findLogger() override { return getLogger(); }
  };

  template <class Adapter, class Creator>
  static bool enter(Creator& creator, char const* space) {
    auto const adapter = std::make_shared<Adapter>(creator);
    adapter->name = {facade::textOrEmpty(creator.getPluginName()),
                     facade::textOrEmpty(creator.getPluginVersion()), facade::textOrEmpty(space)};
    adapter->object = static_cast<IPluginCreatorInterface*>(&creator);
    return facade::core::register_creator(adapter);
  }

  template <class Creator>
  bool enterListed(void* library, char const* function) {
    void* const lister = facade::core::find_function(library, function);
    if (lister == nullptr) return false;
    std::int32_t count = 0;
    Creator* const* const creators = reinterpret_cast<Creator* const* (*)(std::int32_t&)>(lister)(count);
    std::lock_guard<std::mutex> const lock(mutex_);
    for (std::int32_t i = 0; i < count; ++i) {
      IPluginCreatorInterface* const creator = creators[i];
      auto* const newer = creator->ingotV3();
      facade::Text const space =
          facade::textOrEmpty(newer != nullptr ? newer->getPluginNamespace()
                                               : static_cast<IPluginCreator*>(creator)->getPluginNamespace());
      if (registerCreator(*creator, space.c_str())) listed_[library].push_back(creator);
    }
    return true;
  }

  IPluginCreatorInterface* objectOf(std::shared_ptr<facade::core::Creator> const& creator) {
    if (creator->object != nullptr) return static_cast<IPluginCreatorInterface*>(creator->object);
    std::unique_ptr<facade::BuiltInCreator>& own = builtIn_[creator->name.type + " " + creator->name.version];
    if (!own) own.reset(new facade::BuiltInCreator(creator));
    return own.get();
  }

  template <class Creator>
  Creator* const* list(std::vector<Creator*>& creators, std::int32_t* count) {
    std::lock_guard<std::mutex> const lock(mutex_);
    creators.clear();
    for (auto const& creator : facade::core::all_creators()) {
      IPluginCreatorInterface* const object = objectOf(creator);
      if (!std::is_same<Creator, IPluginCreator>::value || object->ingotV1() != nullptr)
        creators.push_back(static_cast<Creator*>(object));
    }
    if (count != nullptr) *count = static_cast<std::int32_t>(creators.size());
    return creators.data();
  }

  std::mutex mutex_;
  std::vector<IPluginCreatorInterface*> all_;
  std::vector<IPluginCreator*> older_;
  std::map<facade::Text, std::unique_ptr<facade::BuiltInCreator>> builtIn_;
  std::map<void*, std::vector<IPluginCreatorInterface*>> listed_;
  std::map<facade::Text, SharedResource> resources_;
  Finder finder_;
  IErrorRecorder* recorder_ = nullptr;
};

inline IPluginRegistry* getPluginRegistry() noexcept {
  static auto* const registry = new IPluginRegistry;  // Static objects use it to their end.
  return registry;
}
inline IPluginRegistry* getBuilderPluginRegistry(EngineCapability /*capability*/) noexcept {
  return getPluginRegistry();
}

template <class Creator>
class PluginRegistrar {
 public:
  PluginRegistrar() { getPluginRegistry()->registerCreator(creator_, ""); }
  PluginRegistrar(PluginRegistrar const&) = delete;
  PluginRegistrar& operator=(PluginRegistrar const&) = delete;
  ~PluginRegistrar() { getPluginRegistry()->deregisterCreator(creator_); }

 private:
  Creator creator_{};
};

}  // namespace nvinfer1

using nvinfer1::getPluginRegistry;

#define REGISTER_TENSORRT_PLUGIN(name) \
  static nvinfer1::PluginRegistrar<name> pluginRegistrar##name {}
