// Errors, logs, messages and element types, between Ingot and the server.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <exception>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>

#include "api.h"
#include "ingot/dtype.h"
#include "ingot/error.h"

namespace ingot::triton {

using Json = nlohmann::json;

template <class... Arguments>
[[noreturn]] void fail(Code code, fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  throw Error(code, fmt::format(pattern, std::forward<Arguments>(arguments)...));
}

// These take over the server's error, which is null for success.
void check(TRITONSERVER_Error* error);
bool succeeded(TRITONSERVER_Error* error);
void log_if_failed(TRITONSERVER_Error* error);

// The result of a function that returns it through its last parameter.
template <class Object, class Result>
Result get(TRITONSERVER_Error* (*function)(Object*, Result*), Object* object) {
  Result result{};
  check(function(object, &result));
  return result;
}

// The caller owns it.
TRITONSERVER_Error* error_for(const std::exception& failure);

void log(TRITONSERVER_LogLevel level, const std::string& message);

Json json_of(TRITONSERVER_Message* message);
// The settings of `--backend-config`, and those that the server gives every back end.
Json settings_of(TRITONBACKEND_Backend* backend);

struct ElementType {
  DType dtype;
  TRITONSERVER_DataType number;
  const char* name;  // In a model's configuration.
};

// Null if Triton has no such type.
const ElementType* element_type(DType dtype);

}  // namespace ingot::triton
