#include "library_handles.h"

#include <dlfcn.h>

#include <utility>

#include "ingot/tensorrt/plugin.h"

namespace ingot::trt {
namespace {

thread_local SharedHandles* shared_handles = nullptr;

std::shared_ptr<void> handle_from(void* library, const char* maker, const char* destroyer) {
  void* const make = dlsym(library, maker);
  void* const destroy = dlsym(library, destroyer);
  if (make == nullptr || destroy == nullptr) return nullptr;
  if (shared_handles != nullptr) {
    if (std::shared_ptr<void> known = shared_handles->by_maker[make].lock()) return known;
  }
  void* made = nullptr;
  if (reinterpret_cast<int (*)(void**)>(make)(&made) != 0) return nullptr;
  std::shared_ptr<void> handle(made, reinterpret_cast<int (*)(void*)>(destroy));
  if (shared_handles != nullptr) shared_handles->by_maker[make] = handle;
  return handle;
}

}  // namespace

SharedHandles::Scope::Scope(SharedHandles& handles) : outer_(std::exchange(shared_handles, &handles)) {}
SharedHandles::Scope::~Scope() { shared_handles = outer_; }

LibraryHandles library_handles_for(const void* plugin) {
  // An object's first word points at its class's virtual table, which lies in the plugin's library.
  Dl_info place;
  const bool is_placed = dladdr(*static_cast<const void* const*>(plugin), &place) != 0;
  void* library = is_placed ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) library = dlopen(nullptr, RTLD_LAZY);  // It is in the program itself.
  LibraryHandles handles = {handle_from(library, "cudnnCreate", "cudnnDestroy"),
                            handle_from(library, "cublasCreate_v2", "cublasDestroy_v2")};
  dlclose(library);
  return handles;
}

}  // namespace ingot::trt
