// The runtime for C99, and so for any language. It is in both libingot and libingot_runtime.
//
// A function that returns an IngotStatus writes its results only on success. Text is UTF-8.
//
// Each struct begins with its own size, which the caller sets: `{.struct_size = sizeof tensor}`. Later
// releases add fields at the end, for which zero means the behaviour of before, and heed only those that fit
// the size.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "ingot/export.h"
#include "ingot/version.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Errors

typedef int32_t IngotStatus;
enum {
  INGOT_OK = 0,
  INGOT_ERROR_BAD_ARGUMENT = 1,
  INGOT_ERROR_BAD_MODEL = 2,
  INGOT_ERROR_BAD_ENGINE = 3,
  INGOT_ERROR_BAD_SHAPE = 4,
  INGOT_ERROR_BAD_TYPE = 5,
  INGOT_ERROR_UNSUPPORTED = 6,
  INGOT_ERROR_IO = 7,
  INGOT_ERROR_NO_DEVICE = 8,
  INGOT_ERROR_DEVICE = 9,
  INGOT_ERROR_OUT_OF_MEMORY = 10,
  INGOT_ERROR_CANCELLED = 11,
  INGOT_ERROR_INTERNAL = 12,
};

// The message of this thread's last failure, or "". It lasts until the thread's next failure.
INGOT_API const char* ingot_last_error(void);

// The library's release, as "MAJOR.MINOR.PATCH".
INGOT_API const char* ingot_version(void);

// ---- Tensors

// The numbers are ONNX's. Types narrower than a byte take one byte each, in its low bits.
typedef int32_t IngotDType;
enum {
  INGOT_F32 = 1,
  INGOT_U8 = 2,
  INGOT_I8 = 3,
  INGOT_U16 = 4,
  INGOT_I16 = 5,
  INGOT_I32 = 6,
  INGOT_I64 = 7,
  INGOT_BOOL = 9,
  INGOT_F16 = 10,
  INGOT_F64 = 11,
  INGOT_U32 = 12,
  INGOT_U64 = 13,
  INGOT_BF16 = 16,
  INGOT_F8E4M3FN = 17,
  INGOT_F8E4M3FNUZ = 18,
  INGOT_F8E5M2 = 19,
  INGOT_F8E5M2FNUZ = 20,
  INGOT_U4 = 21,
  INGOT_I4 = 22,
  INGOT_F4E2M1 = 23,
  INGOT_F8E8M0 = 24,
  INGOT_U2 = 25,
  INGOT_I2 = 26,
};

// The bytes of one element, or 0 if that is no type.
INGOT_API size_t ingot_dtype_size(IngotDType dtype);

// To an engine on the CPU, the two are the same.
typedef int32_t IngotLocation;
enum {
  INGOT_LOCATION_HOST = 0,
  INGOT_LOCATION_DEVICE = 1,
};

// Dense, row-major elements in memory that someone else owns. Inputs are never written to.
typedef struct IngotTensor {
  size_t struct_size;
  void* data;
  const int64_t* shape;
  size_t rank;
  IngotDType dtype;
  IngotLocation location;
} IngotTensor;

// Its pointers last as long as the engine's handle.
typedef struct IngotTensorInfo {
  size_t struct_size;
  const char* name;
  const int64_t* shape;          // -1 where the size is dynamic.
  const int64_t* typical_shape;  // What the engine was tuned for.
  size_t rank;
  IngotDType dtype;
  int16_t is_sequence;  // The rest then describes its elements, which are named "name[0]", "name[1]"...
  int16_t is_optional;  // It is left out where it is empty.
} IngotTensorInfo;

// ---- Engines. Each holds a model's weights and code on a device, and is safe from any thread.

typedef struct IngotEngine IngotEngine;

// Any field may be zero.
typedef struct IngotOptions {
  size_t struct_size;
  const char* device;        // "auto", "cpu" or "cuda[:N]".
  const char* memory_limit;  // "512MiB", "2G", "25%".
  const char* precision;     // For a model: "fp32", "tf32", "fp16" or "bf16".
  // Hears what a user should, such as a fall back to the CPU, on the thread that loads.
  void (*note)(void* user_data, const char* message);
  void* user_data;
  size_t map_files;   // Unless 0, files are mapped and not copied, and must then not change.
  const char* state;  // For a model: "auto", or "OUTPUT=INPUT" with a line for each state.
} IngotOptions;

// libingot also takes an ONNX model, which it builds once and then finds in the cache. `options` may be null.
INGOT_API IngotStatus ingot_engine_load(const char* path, const IngotOptions* options, IngotEngine** engine);
// The caller may free the bytes once it has returned.
INGOT_API IngotStatus ingot_engine_load_bytes(const void* data, size_t size, const IngotOptions* options,
                                              IngotEngine** engine);
// The file appears whole or not at all.
INGOT_API IngotStatus ingot_engine_save(const IngotEngine* engine, const char* path);
// Its contexts go on working. It takes null.
INGOT_API void ingot_engine_destroy(IngotEngine* engine);

// "cpu" or "cuda:N".
INGOT_API const char* ingot_engine_device(const IngotEngine* engine);
// Null if there is no such key.
INGOT_API const char* ingot_engine_metadata(const IngotEngine* engine, const char* key);
// The name of a state, or null past the last. The inputs and outputs below are without the states.
INGOT_API const char* ingot_engine_state_name(const IngotEngine* engine, size_t index);
INGOT_API size_t ingot_engine_input_count(const IngotEngine* engine);
INGOT_API size_t ingot_engine_output_count(const IngotEngine* engine);
INGOT_API IngotStatus ingot_engine_input_info(const IngotEngine* engine, size_t index, IngotTensorInfo* info);
INGOT_API IngotStatus ingot_engine_output_info(const IngotEngine* engine, size_t index,
                                               IngotTensorInfo* info);

// ---- Contexts. Each holds one user's shapes and addresses, and is for one thread at a time.

typedef struct IngotContext IngotContext;

// `threads` bounds the CPU threads of its runs; 0 is all that the process may use.
INGOT_API IngotStatus ingot_context_create(const IngotEngine* engine, int32_t threads,
                                           IngotContext** context);
// It takes null.
INGOT_API void ingot_context_destroy(IngotContext* context);

// The shape is copied. The memory stays bound, and must last until the runs that use it end.
INGOT_API IngotStatus ingot_context_bind_input(IngotContext* context, const char* name,
                                               const IngotTensor* tensor);
// An output that is not bound is allocated by each run.
INGOT_API IngotStatus ingot_context_bind_output(IngotContext* context, const char* name,
                                                const IngotTensor* tensor);
INGOT_API IngotStatus ingot_context_unbind_all(IngotContext* context);
// For the inputs that are bound. The sizes last until the next call for that output.
INGOT_API IngotStatus ingot_context_output_shape(IngotContext* context, const char* name,
                                                 const int64_t** shape, size_t* rank);

// Waits for the results. The outputs that it allocates are on the host.
INGOT_API IngotStatus ingot_context_run(IngotContext* context);
// Puts a run on a cudaStream_t or CUstream, which the CPU ignores. The outputs that it allocates are on the
// device. With all tensors bound there, it neither waits nor allocates once warm, and can be captured.
INGOT_API IngotStatus ingot_context_enqueue(IngotContext* context, void* stream);
INGOT_API IngotStatus ingot_context_synchronize(IngotContext* context, void* stream);
// An output that the last run allocated. It is the context's, and lasts until the next run has returned.
INGOT_API IngotStatus ingot_context_get_output(IngotContext* context, const char* name, IngotTensor* tensor);

// For an engine with state, which the context keeps between runs. A state has the name of its input.
INGOT_API IngotStatus ingot_context_reset_state(IngotContext* context);
// A copy on the host. It is the context's, and lasts until the next call for that state.
INGOT_API IngotStatus ingot_context_get_state(IngotContext* context, const char* name, IngotTensor* tensor);
INGOT_API IngotStatus ingot_context_set_state(IngotContext* context, const char* name,
                                              const IngotTensor* tensor);
// Keeps the first `length` positions of each state.
INGOT_API IngotStatus ingot_context_truncate_state(IngotContext* context, int64_t length);
// Makes these numbered rows of the state the batch. Each has a length of its own; a new one is empty.
INGOT_API IngotStatus ingot_context_select_state_rows(IngotContext* context, const int64_t* rows,
                                                      size_t count);
// A new context that goes on from this one's state, with nothing bound.
INGOT_API IngotStatus ingot_context_fork(IngotContext* context, IngotContext** fork);

// The random operators of the following runs draw numbers that depend on `seed` alone.
INGOT_API IngotStatus ingot_context_set_seed(IngotContext* context, uint64_t seed);

// Makes a loop of the run in progress fail with INGOT_ERROR_CANCELLED. Safe from any thread.
INGOT_API IngotStatus ingot_context_cancel(IngotContext* context);

#ifdef __cplusplus
}
#endif
