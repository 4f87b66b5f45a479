#include "server.h"

#include <algorithm>
#include <memory>
#include <new>

#include "ingot/text.h"

namespace ingot::triton {
namespace {

using OwnedError = std::unique_ptr<TRITONSERVER_Error, decltype(&TRITONSERVER_ErrorDelete)>;

OwnedError own(TRITONSERVER_Error* error) { return {error, TRITONSERVER_ErrorDelete}; }

TRITONSERVER_Error_Code code_for(const std::exception& failure) {
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) return TRITONSERVER_ERROR_UNAVAILABLE;
  const auto* error = dynamic_cast<const Error*>(&failure);
  switch (error == nullptr ? Code::internal : error->code()) {
    case Code::bad_argument:
    case Code::bad_model:
    case Code::bad_engine:
    case Code::bad_shape:
    case Code::bad_type: return TRITONSERVER_ERROR_INVALID_ARG;
    case Code::unsupported: return TRITONSERVER_ERROR_UNSUPPORTED;
    case Code::io: return TRITONSERVER_ERROR_NOT_FOUND;
    case Code::no_device:
    case Code::out_of_memory: return TRITONSERVER_ERROR_UNAVAILABLE;
    case Code::cancelled: return TRITONSERVER_ERROR_CANCELLED;
    case Code::device:
    case Code::internal: break;
  }
  return TRITONSERVER_ERROR_INTERNAL;
}

constexpr ElementType kElementTypes[] = {
    {DType::boolean, TRITONSERVER_TYPE_BOOL, "TYPE_BOOL"},
    {DType::u8, TRITONSERVER_TYPE_UINT8, "TYPE_UINT8"},
    {DType::u16, TRITONSERVER_TYPE_UINT16, "TYPE_UINT16"},
    {DType::u32, TRITONSERVER_TYPE_UINT32, "TYPE_UINT32"},
    {DType::u64, TRITONSERVER_TYPE_UINT64, "TYPE_UINT64"},
    {DType::i8, TRITONSERVER_TYPE_INT8, "TYPE_INT8"},
    {DType::i16, TRITONSERVER_TYPE_INT16, "TYPE_INT16"},
    {DType::i32, TRITONSERVER_TYPE_INT32, "TYPE_INT32"},
    {DType::i64, TRITONSERVER_TYPE_INT64, "TYPE_INT64"},
    {DType::f16, TRITONSERVER_TYPE_FP16, "TYPE_FP16"},
    {DType::f32, TRITONSERVER_TYPE_FP32, "TYPE_FP32"},
    {DType::f64, TRITONSERVER_TYPE_FP64, "TYPE_FP64"},
    {DType::bf16, TRITONSERVER_TYPE_BF16, "TYPE_BF16"},
};

}  // namespace

void check(TRITONSERVER_Error* error) {
  if (const OwnedError owned = own(error)) throw Error(Code::bad_argument, TRITONSERVER_ErrorMessage(error));
}

bool succeeded(TRITONSERVER_Error* error) { return own(error) == nullptr; }

void log_if_failed(TRITONSERVER_Error* error) {
  if (const OwnedError owned = own(error)) log(TRITONSERVER_LOG_ERROR, TRITONSERVER_ErrorMessage(error));
}

TRITONSERVER_Error* error_for(const std::exception& failure) {
  return TRITONSERVER_ErrorNew(code_for(failure), printable_lines(failure.what()).c_str());
}

void log(TRITONSERVER_LogLevel level, const std::string& message) {
  succeeded(TRITONSERVER_LogMessage(level, "ingot", 0, printable_lines(message).c_str()));
}

Json json_of(TRITONSERVER_Message* message) {
  const char* text = nullptr;
  std::size_t bytes = 0;
  check(TRITONSERVER_MessageSerializeToJson(message, &text, &bytes));
  return Json::parse(text, text + bytes);
}

Json settings_of(TRITONBACKEND_Backend* backend) {
  return json_of(get(TRITONBACKEND_BackendConfig, backend)).value("cmdline", Json::object());
}

const ElementType* element_type(DType dtype) {
  const auto* found = std::ranges::find(kElementTypes, dtype, &ElementType::dtype);
  return found == std::end(kElementTypes) ? nullptr : found;
}

}  // namespace ingot::triton
