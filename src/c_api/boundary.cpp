#include "c_api/boundary.h"

#include <new>

#include "base/dtype.h"

namespace ingot::c_api {
namespace {

thread_local std::string kept_message;
thread_local const char* last_message = "";

IngotStatus report(Code code, const char* message) noexcept {
  try {
    last_message = kept_message.assign(message).c_str();
  } catch (const std::bad_alloc&) {
    last_message = "the host is out of memory";
  }
  static_assert(static_cast<int>(Code::internal) + 1 == INGOT_ERROR_INTERNAL);
  return static_cast<IngotStatus>(code) + 1;
}

}  // namespace

IngotStatus report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return report(Code::out_of_memory, "the host is out of memory");
  } catch (const std::exception& error) {
    return report(Code::internal, error.what());
  } catch (...) {
    return report(Code::internal, "a callback or a custom operator threw something that is no exception");
  }
}

}  // namespace ingot::c_api

const char* ingot_last_error() { return ingot::c_api::last_message; }

const char* ingot_version() {
  static const std::string version = ingot::version();
  return version.c_str();
}

size_t ingot_dtype_size(IngotDType dtype) {
  const auto type = static_cast<ingot::DType>(dtype);
  return static_cast<IngotDType>(type) == dtype && ingot::is_valid(type) ? ingot::size_of(type) : 0;
}
