#include "plugin_registry.h"

#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <random>
#include <set>

#include "built_in_plugins.h"
#include "plugins.h"

namespace ingot::trt {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<std::shared_ptr<Creator>> creators = built_in_creators();
  std::map<std::int64_t, std::weak_ptr<Plugin>> instances;
  std::set<std::string> texts;
  // Another process must not take its own plugins for those that an engine names.
  std::int64_t next_instance = static_cast<std::int64_t>(std::random_device()()) << 30;
};

// Never destroyed: creators register, and may leave, while static objects are made and destroyed.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

std::int64_t remember_instance(const std::shared_ptr<Plugin>& plugin) {
  const std::scoped_lock lock(registry().mutex);
  std::erase_if(registry().instances, [](const auto& entry) { return entry.second.expired(); });
  registry().instances[++registry().next_instance] = plugin;
  return registry().next_instance;
}

std::shared_ptr<Plugin> find_instance(std::int64_t number) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().instances.find(number);
  return found == registry().instances.end() ? nullptr : found->second.lock();
}

bool register_creator(std::shared_ptr<Creator> creator) {
  const PluginName name = creator->name;
  const std::scoped_lock lock(registry().mutex);
  const auto has_the_name = [&](const std::shared_ptr<Creator>& known) {
    return known->name.type == name.type && known->name.version == name.version &&
           known->name.space == name.space;
  };
  // A program's own plugin takes the place of Ingot's.
  std::erase_if(registry().creators,
                [&](const auto& known) { return known->is_built_in && has_the_name(known); });
  if (std::ranges::any_of(registry().creators, has_the_name)) return false;
  registry().creators.push_back(std::move(creator));
  register_type(name.type);
  return true;
}

bool deregister_creator(const void* object) {
  const std::scoped_lock lock(registry().mutex);
  return std::erase_if(registry().creators, [&](const auto& known) { return known->object == object; }) > 0;
}

bool deregister_creator(const Creator& creator) {
  const std::scoped_lock lock(registry().mutex);
  return std::erase_if(registry().creators, [&](const auto& known) { return known.get() == &creator; }) > 0;
}

std::vector<std::shared_ptr<Creator>> all_creators() {
  const std::scoped_lock lock(registry().mutex);
  return registry().creators;
}

std::shared_ptr<Creator> find_creator(const PluginName& name) {
  for (const std::shared_ptr<Creator>& known : all_creators()) {
    if (known->name.type == name.type && known->name.version == name.version &&
        known->name.space == name.space)
      return known;
  }
  return nullptr;
}

void* open_plugin_library(const Text& path) {
  load_operators(path.c_str());
  return dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
}

void* find_function(void* library, const char* name) { return dlsym(library, name); }

std::atomic<void*>& plugin_logger() {
  static std::atomic<void*> logger;
  return logger;
}

const char* lasting_text(const Text& text) {
  const std::scoped_lock lock(registry().mutex);
  return registry().texts.insert(text).first->c_str();
}

}  // namespace ingot::trt
