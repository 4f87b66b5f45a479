#include "machine.h"

#include <cstdlib>
#include <sstream>

namespace stand_in {

Machine& machine() {
  static Machine& only = *new Machine;  // Programs call the driver until their very end.
  return only;
}

Machine::Machine()
    : settings{{"gpus", 1},         {"capability", 90},        {"version", 13000}, {"init", success},
               {"mebibytes", 4096}, {"shared_kibibytes", 227}, {"fresh_bytes", 0}} {
  const char* given = std::getenv("STAND_IN_CUDA");
  std::istringstream text(given != nullptr ? given : "");
  for (std::string name, value; std::getline(text, name, '=') && std::getline(text, value, ',');)
    settings.at(name) = std::stol(value);
}

void Machine::refuse(Status status, const std::string& breach) {
  breaches += std::string(function) + ": " + breach + "\n";
  throw status;
}

// The library calls the driver from the destructors of static objects, so these must have none.
std::vector<Handle>& Machine::context_stack() {
  static auto& stacks = *new std::map<pthread_t, std::vector<Handle>>;
  thread_local bool is_new_thread = true;
  if (is_new_thread) stacks[pthread_self()].clear();
  is_new_thread = false;
  return stacks[pthread_self()];
}

int& Machine::capture_mode() {
  thread_local int mode = 0;
  return mode;
}

Context& Machine::context_at(Handle handle) {
  const auto found = contexts.find(handle);
  // The real driver would read freed memory.
  if (found == contexts.end() || (found->second.id == 0 && !found->second.is_primary))
    refuse(invalid_context, "the handle of a destroyed context");
  return found->second;
}

Context& Machine::current() {
  if (context_stack().empty()) refuse(invalid_context, "no context is current");
  Context& context = contexts.at(context_stack().back());
  if (context.id == 0) refuse(context_destroyed, "the current context is destroyed");
  return context;
}

Handle Machine::add_context(int gpu, bool is_primary) {
  contexts[++next_handle] = {gpu, next_id++, is_primary};
  return next_handle;
}

void Machine::destroy(Context& context) {
  std::erase_if(objects, [&](const auto& entry) { return entry.second->context == context.id; });
  std::erase_if(allocations, [&](const auto& entry) { return entry.second.context == context.id; });
  context.id = 0;
}

Handle Machine::add(std::unique_ptr<Object> object) {
  object->context = current().id;
  objects[++next_handle] = std::move(object);
  return next_handle;
}

Stream& Machine::stream(Handle handle) {
  constexpr Handle kLastDefaultStream = 2;
  if (handle > kLastDefaultStream) return find<Stream>(handle);
  Handle& own = default_streams[current().id];
  if (own == 0) own = add(std::make_unique<Stream>());
  return find<Stream>(own);
}

void Machine::finish_all_work() {
  for (const auto& [handle, object] : objects) {
    if (const auto* stream = dynamic_cast<Stream*>(object.get())) stream->progress->release();
  }
}

void Machine::check_no_capture() {
  constexpr int kRelaxed = 2;
  if (capture_mode() == kRelaxed) return;
  for (const auto& [handle, object] : objects) {
    const auto* stream = dynamic_cast<Stream*>(object.get());
    if (stream != nullptr && stream->capture) refuse(capture_unsupported, "it spoils a capture");
  }
}

std::map<Address, Allocation>::iterator Machine::allocation_round(Address address) {
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin()) return allocations.end();
  --found;
  return address - found->first <= found->second.bytes.size() ? found : allocations.end();
}

std::byte* Machine::memory(Address address, std::size_t bytes) {
  const auto found = allocation_round(address);
  if (found == allocations.end() || address + bytes > found->first + found->second.bytes.size())
    refuse(illegal_address, "memory that is not allocated");
  if (found->second.context != current().id) refuse(illegal_address, "memory of another context");
  return found->second.bytes.data() + (address - found->first);
}

emulator::Region Machine::region_round(Address address) {
  if (const auto found = allocation_round(address); found != allocations.end())
    return {found->first, found->second.bytes};
  for (const auto& [handle, object] : objects) {
    const auto* pinned = dynamic_cast<PinnedMemory*>(object.get());
    const auto first = reinterpret_cast<Address>(pinned != nullptr ? pinned->memory.data() : nullptr);
    if (pinned != nullptr && address - first < pinned->memory.size()) return {first, pinned->memory};
  }
  return {};
}

void Machine::run(const Launch& launch, Stream& stream) {
  const Module& module = find<Module>(launch.function);
  for (const Address word : launch.words) {
    if (word - kFirstAddress < kAddressSpace) memory(word, 0);
  }
  if (stream.capture) return stream.capture->nodes.push_back(launch);
  launched_words.insert(launch.words.begin(), launch.words.end());
  ++counts["kernels"];
  if (!module.program) return;
  const Extents& extents = launch.extents;
  emulator::run(*module.program, {extents.grid[0], extents.block[0], extents.shared_bytes,
                                  std::as_bytes(std::span(launch.words)),
                                  [&](Address address) { return region_round(address); }});
}

}  // namespace stand_in
