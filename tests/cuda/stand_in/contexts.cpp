// The driver's functions for devices and contexts.
#include <cstdio>

#include "machine.h"

using namespace stand_in;

namespace {

void check_gpu(const Machine& m, int gpu) {
  if (m.setting("init") != success) throw not_initialized;
  if (gpu < 0 || gpu >= m.setting("gpus")) throw invalid_device;
}

}  // namespace

STAND_IN_API int cuInit(unsigned /*flags*/) {
  return call(__func__, [](Machine& m) { throw static_cast<Status>(m.setting("init")); });
}

STAND_IN_API int cuDriverGetVersion(int* version) {
  return call(__func__, [&](Machine& m) { *version = static_cast<int>(m.setting("version")); });
}

STAND_IN_API int cuGetErrorString(int status, const char** text) {
  *text = status == launch_failed ? machine().last_fault.c_str() : nullptr;  // Else a message has the number.
  return *text != nullptr ? success : invalid_value;
}

STAND_IN_API int cuDeviceGetCount(int* count) {
  return call(__func__, [&](Machine& m) { *count = static_cast<int>(m.setting("gpus")); });
}

STAND_IN_API int cuDeviceGet(int* gpu, int ordinal) {
  return call(__func__, [&](Machine& m) { check_gpu(m, *gpu = ordinal); });
}

STAND_IN_API int cuDeviceGetName(char* name, int size, int /*gpu*/) {
  std::snprintf(name, size, "Stand-in");
  return success;
}

STAND_IN_API int cuDeviceGetAttribute(int* value, int attribute, int gpu) {
  return call(__func__, [&](Machine& m) {
    check_gpu(m, gpu);
    const std::map<int, long> known = {
        {13, 1'500'000},                            // Kilohertz.
        {16, 100},                                  // Multiprocessors.
        {36, 2'000'000},                            // The memory's kilohertz.
        {37, 4096},                                 // The bits of its bus.
        {75, m.setting("capability") / 10},         // Major.
        {76, m.setting("capability") % 10},         // Minor.
        {97, m.setting("shared_kibibytes") << 10},  // Shared bytes for a block.
    };
    if (!known.contains(attribute)) m.refuse(invalid_value, "an attribute that the stand-in lacks");
    *value = static_cast<int>(known.at(attribute));
  });
}

// After a reset it has the same handle, and another id.
STAND_IN_API int cuDevicePrimaryCtxRetain(Handle* context, int gpu) {
  return call(__func__, [&](Machine& m) {
    check_gpu(m, gpu);
    if (!m.primaries.contains(gpu)) m.primaries[gpu] = m.add_context(gpu, true);
    *context = m.primaries[gpu];
    if (m.contexts[*context].id == 0) m.contexts[*context].id = m.next_id++;
  });
}

STAND_IN_API int cuDevicePrimaryCtxRelease_v2(int gpu) {
  return call(__func__, [&](Machine& m) { check_gpu(m, gpu); });
}

STAND_IN_API int cuDevicePrimaryCtxReset_v2(int gpu) {
  return call(__func__, [&](Machine& m) {
    if (m.primaries.contains(gpu)) m.destroy(m.contexts[m.primaries[gpu]]);
  });
}

STAND_IN_API int cuDevicePrimaryCtxGetState(int gpu, unsigned* flags, int* is_active) {
  return call(__func__, [&](Machine& m) {
    *flags = 0;
    *is_active = m.primaries.contains(gpu) && m.contexts[m.primaries[gpu]].id != 0 ? 1 : 0;
  });
}

STAND_IN_API int cuCtxCreate_v2(Handle* context, unsigned /*flags*/, int gpu) {
  return call(__func__, [&](Machine& m) {
    check_gpu(m, gpu);
    Machine::context_stack().push_back(*context = m.add_context(gpu, false));
  });
}

STAND_IN_API int cuCtxDestroy_v2(Handle context) {
  return call(__func__, [&](Machine& m) {
    m.destroy(m.context_at(context));
    std::vector<Handle>& stack = Machine::context_stack();
    if (!stack.empty() && stack.back() == context) stack.pop_back();
  });
}

STAND_IN_API int cuCtxPushCurrent_v2(Handle context) {
  return call(__func__, [&](Machine& m) {
    m.context_at(context);
    Machine::context_stack().push_back(context);
  });
}

STAND_IN_API int cuCtxPopCurrent_v2(Handle* context) {
  return call(__func__, [&](Machine& m) {
    if (Machine::context_stack().empty()) m.refuse(invalid_context, "no context is current");
    *context = Machine::context_stack().back();
    Machine::context_stack().pop_back();
  });
}

STAND_IN_API int cuCtxGetCurrent(Handle* context) {
  return call(__func__, [&](Machine&) {
    *context = Machine::context_stack().empty() ? 0 : Machine::context_stack().back();
  });
}

// These two are how a program finds out that it has no context, so that is no breach.
STAND_IN_API int cuCtxGetDevice(int* gpu) {
  return call(__func__, [&](Machine& m) {
    if (Machine::context_stack().empty()) throw invalid_context;
    *gpu = m.contexts.at(Machine::context_stack().back()).gpu;
  });
}

STAND_IN_API int cuCtxGetId(Handle context, std::uint64_t* id) {
  return call(__func__, [&](Machine& m) {
    if (context == 0 && Machine::context_stack().empty()) throw invalid_context;
    *id = context != 0 ? m.context_at(context).id : m.contexts.at(Machine::context_stack().back()).id;
    if (*id == 0) throw context_destroyed;
  });
}

STAND_IN_API int cuCtxSynchronize() {
  return call(__func__, [](Machine& m) {
    m.current();
    m.check_no_capture();
    m.finish_all_work();
  });
}

// NVRTC asks for the driver's private functions, to use its cache of kernels, and does without them.
STAND_IN_API int cuGetExportTable(const void** table, const void* /*id*/) {
  *table = nullptr;
  return invalid_value;
}
