// The C API, from C99. The model is the format's fixture: x [batch, 24] to y [batch, 24].
#include "ingot/c_api.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define EXPECT_OK(call) EXPECT((call) == INGOT_OK)
#define EXPECT_FAILURE(call, status, words) EXPECT((call) == (status) && strstr(ingot_last_error(), words))

enum { kRows = 3, kWidth = 24, kCount = kRows * kWidth };

static const char* fixture;
static const int64_t kShape[] = {kRows, kWidth};
static float x[kCount];

static void expect(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\nThe last error was: %s\n", line, condition, ingot_last_error());
  exit(1);
}

static IngotTensor rows_at(void* data, IngotLocation location) {
  return (IngotTensor){sizeof(IngotTensor), data, kShape, 2, INGOT_F32, location};
}

static IngotEngine* load_on(const char* device) {
  const IngotOptions options = {.struct_size = sizeof options, .device = device};
  IngotEngine* engine = NULL;
  EXPECT_OK(ingot_engine_load(fixture, &options, &engine));
  return engine;
}

// It outlives its engine's handle.
static IngotContext* context_with_input(IngotEngine* engine) {
  IngotContext* context = NULL;
  EXPECT_OK(ingot_context_create(engine, 1, &context));
  ingot_engine_destroy(engine);
  const IngotTensor input = rows_at(x, INGOT_LOCATION_HOST);
  EXPECT_OK(ingot_context_bind_input(context, "x", &input));
  return context;
}

static IngotTensor output_of(IngotContext* context) {
  IngotTensor output = {.struct_size = sizeof output};
  EXPECT_OK(ingot_context_get_output(context, "y", &output));
  EXPECT(output.dtype == INGOT_F32 && output.rank == 2 && memcmp(output.shape, kShape, sizeof kShape) == 0);
  return output;
}

static void run_into(IngotContext* context, float* y) {
  EXPECT_OK(ingot_context_run(context));
  const IngotTensor output = output_of(context);
  EXPECT(output.location == INGOT_LOCATION_HOST);
  memcpy(y, output.data, sizeof x);
}

static void test_an_engine_describes_itself(void) {
  IngotEngine* engine = load_on("cpu");
  IngotTensorInfo info = {.struct_size = sizeof info};
  EXPECT(strcmp(ingot_engine_device(engine), "cpu") == 0 && ingot_engine_metadata(engine, "absent") == NULL);
  EXPECT(ingot_engine_input_count(engine) == 1 && ingot_engine_output_count(engine) == 1);
  EXPECT_OK(ingot_engine_input_info(engine, 0, &info));
  EXPECT(strcmp(info.name, "x") == 0 && info.dtype == INGOT_F32 && info.rank == 2 && !info.is_sequence);
  EXPECT(info.shape[0] == -1 && info.shape[1] == kWidth && info.typical_shape[0] == 1);
  EXPECT_FAILURE(ingot_engine_output_info(engine, 1, &info), INGOT_ERROR_BAD_ARGUMENT, "no output number 1");
  ingot_engine_destroy(engine);

  char version[32];
  sprintf(version, "%d.%d.%d", INGOT_VERSION_MAJOR, INGOT_VERSION_MINOR, INGOT_VERSION_PATCH);
  EXPECT(strcmp(ingot_version(), version) == 0);
  EXPECT(ingot_dtype_size(INGOT_BF16) == 2 && ingot_dtype_size(8) == 0 && ingot_dtype_size(257) == 0);
}

static void test_every_way_to_run_agrees(void) {
  IngotContext* context = context_with_input(load_on("cpu"));
  float expected[kCount];
  run_into(context, expected);
  EXPECT(expected[0] != expected[1]);

  EXPECT_OK(ingot_context_enqueue(context, NULL));
  EXPECT_OK(ingot_context_synchronize(context, NULL));
  EXPECT(memcmp(output_of(context).data, expected, sizeof x) == 0);

  float y[kCount] = {0};
  IngotTensor output = rows_at(y, INGOT_LOCATION_HOST);
  EXPECT_OK(ingot_context_output_shape(context, "y", &output.shape, &output.rank));
  EXPECT_OK(ingot_context_bind_output(context, "y", &output));
  EXPECT_OK(ingot_context_run(context));
  EXPECT(memcmp(y, expected, sizeof y) == 0);
  memset(y, 0, sizeof y);
  EXPECT_OK(ingot_context_enqueue(context, NULL));
  EXPECT(memcmp(y, expected, sizeof y) == 0);
  ingot_context_destroy(context);
}

static void test_an_output_can_be_the_next_input(void) {
  IngotContext* context = context_with_input(load_on("cpu"));
  float once[kCount];
  float twice[kCount];
  float again[kCount];
  run_into(context, once);
  IngotTensor input = output_of(context);
  EXPECT_OK(ingot_context_bind_input(context, "x", &input));
  run_into(context, twice);
  input = rows_at(once, INGOT_LOCATION_HOST);
  EXPECT_OK(ingot_context_bind_input(context, "x", &input));
  run_into(context, again);
  EXPECT(memcmp(twice, again, sizeof x) == 0);
  ingot_context_destroy(context);
}

static void test_mistakes_are_statuses(void) {
  IngotEngine* engine = NULL;
  EXPECT_FAILURE(ingot_engine_load("absent.engine", NULL, &engine), INGOT_ERROR_IO, "absent.engine");
  EXPECT_FAILURE(ingot_engine_load(NULL, NULL, &engine), INGOT_ERROR_BAD_ARGUMENT, "'path' is null");
  EXPECT_FAILURE(ingot_engine_load_bytes("words", 5, NULL, &engine), INGOT_ERROR_BAD_MODEL, "ONNX");
  EXPECT(engine == NULL);
  ingot_engine_destroy(NULL);
  ingot_context_destroy(NULL);
  EXPECT_FAILURE(ingot_context_run(NULL), INGOT_ERROR_BAD_ARGUMENT, "'context' is null");

  IngotContext* context = context_with_input(load_on("cpu"));
  IngotTensor tensor = rows_at(x, INGOT_LOCATION_HOST);
  EXPECT_FAILURE(ingot_context_get_output(context, "y", &tensor), INGOT_ERROR_BAD_ARGUMENT, "no run");
  EXPECT_FAILURE(ingot_context_bind_input(context, "z", &tensor), INGOT_ERROR_BAD_ARGUMENT, "it has 'x'");
  EXPECT_FAILURE(ingot_context_bind_input(context, "y", &tensor), INGOT_ERROR_BAD_ARGUMENT, "is an output");
  tensor.dtype = INGOT_F64;
  EXPECT_FAILURE(ingot_context_bind_input(context, "x", &tensor), INGOT_ERROR_BAD_TYPE, "f64");
  tensor.dtype = 0;
  EXPECT_FAILURE(ingot_context_bind_input(context, "x", &tensor), INGOT_ERROR_BAD_TYPE, "no IngotDType");
  EXPECT_OK(ingot_context_run(context));

  tensor = rows_at(NULL, INGOT_LOCATION_HOST);
  EXPECT_OK(ingot_context_bind_input(context, "x", &tensor));
  EXPECT_FAILURE(ingot_context_run(context), INGOT_ERROR_BAD_ARGUMENT, "null address");
  EXPECT_OK(ingot_context_unbind_all(context));
  EXPECT_FAILURE(ingot_context_enqueue(context, NULL), INGOT_ERROR_BAD_ARGUMENT, "needs the input 'x'");
  ingot_context_destroy(context);
}

static void test_structs_of_a_later_release(void) {
  struct {
    IngotOptions options;
    int64_t later;
  } grown = {{.struct_size = sizeof grown, .device = "cpu"}, 1};
  IngotEngine* engine = NULL;
  EXPECT_FAILURE(ingot_engine_load(fixture, &grown.options, &engine), INGOT_ERROR_UNSUPPORTED,
                 "later release");
  grown.later = 0;
  EXPECT_OK(ingot_engine_load(fixture, &grown.options, &engine));

  struct {
    IngotTensorInfo info;
    int64_t later;
  } answer = {{.struct_size = sizeof answer}, 1};
  EXPECT_OK(ingot_engine_output_info(engine, 0, &answer.info));
  EXPECT(strcmp(answer.info.name, "y") == 0 && answer.later == 0 && answer.info.struct_size == sizeof answer);
  answer.info.struct_size = 0;
  EXPECT_FAILURE(ingot_engine_output_info(engine, 0, &answer.info), INGOT_ERROR_BAD_ARGUMENT, "sizeof");
  ingot_engine_destroy(engine);
}

// The part of the driver that a caller with device memory needs.
static struct {
  int (*retain_context)(void** context, int device);
  int (*set_context)(void* context);
  int (*create_stream)(void** stream, unsigned flags);
  int (*allocate)(void** memory, size_t bytes);
  int (*copy)(void* to, const void* from, size_t bytes);
} driver;

static void find_function(void* library, const char* name, void* function) {
  const void* address = dlsym(library, name);
  EXPECT(address != NULL);
  memcpy(function, &address, sizeof address);
}

static void test_device_memory_on_a_stream(IngotEngine* engine) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  find_function(library, "cuDevicePrimaryCtxRetain", &driver.retain_context);
  find_function(library, "cuCtxSetCurrent", &driver.set_context);
  find_function(library, "cuStreamCreate", &driver.create_stream);
  find_function(library, "cuMemAlloc_v2", &driver.allocate);
  find_function(library, "cuMemcpy", &driver.copy);
  void* primary = NULL;
  void* stream = NULL;
  IngotTensor input = rows_at(NULL, INGOT_LOCATION_DEVICE);
  IngotTensor output = input;
  EXPECT(!driver.retain_context(&primary, 0) && !driver.set_context(primary) &&
         !driver.create_stream(&stream, 0));
  EXPECT(!driver.allocate(&input.data, sizeof x) && !driver.allocate(&output.data, sizeof x));
  EXPECT(!driver.copy(input.data, x, sizeof x));

  float expected[kCount];
  IngotContext* context = context_with_input(load_on("cpu"));
  run_into(context, expected);
  ingot_context_destroy(context);

  context = context_with_input(engine);
  EXPECT_OK(ingot_context_bind_input(context, "x", &input));
  float results[3][kCount];
  run_into(context, results[0]);
  EXPECT_OK(ingot_context_enqueue(context, stream));
  EXPECT_OK(ingot_context_synchronize(context, stream));
  EXPECT(output_of(context).location == INGOT_LOCATION_DEVICE &&
         !driver.copy(results[1], output_of(context).data, sizeof x));
  EXPECT_OK(ingot_context_bind_output(context, "y", &output));
  EXPECT_OK(ingot_context_enqueue(context, stream));
  EXPECT_OK(ingot_context_synchronize(context, stream));
  EXPECT(!driver.copy(results[2], output.data, sizeof x));
  for (int i = 0; i < 3 * kCount; ++i) {
    const float error = results[i / kCount][i % kCount] - expected[i % kCount];
    EXPECT(error > -1e-4F && error < 1e-4F);
  }
  ingot_context_destroy(context);
}

// The ONNX of y = x + sum, where y comes back as sum. Both have shape [3, 24].
static const char kRunningSum[] =
    "\010\010\072\130\012\022\012\001\170\012\003\163\165\155\022\001\171\042\003\101\144\144\072\000\022\001"
    "\147\132\023\012\001\170\022\016\012\014\010\001\022\010\012\002\010\003\012\002\010\030\132\025\012\003"
    "\163\165\155\022\016\012\014\010\001\022\010\012\002\010\003\012\002\010\030\142\023\012\001\171\022\016"
    "\012\014\010\001\022\010\012\002\010\003\012\002\010\030\102\004\012\000\020\021";

static float next_sum(IngotContext* context) {
  const IngotTensor input = rows_at(x, INGOT_LOCATION_HOST);
  IngotTensor state = {.struct_size = sizeof state};
  EXPECT_OK(ingot_context_bind_input(context, "x", &input));
  EXPECT_OK(ingot_context_run(context));
  EXPECT_OK(ingot_context_get_state(context, "sum", &state));
  return *(const float*)state.data;
}

static void test_a_context_keeps_a_state(void) {
  const IngotOptions options = {.struct_size = sizeof options, .device = "cpu", .state = "y=sum"};
  IngotEngine* engine = NULL;
  IngotContext* context = NULL;
  IngotContext* fork = NULL;
  EXPECT_OK(ingot_engine_load_bytes(kRunningSum, sizeof kRunningSum - 1, &options, &engine));
  EXPECT(strcmp(ingot_engine_state_name(engine, 0), "sum") == 0 &&
         ingot_engine_state_name(engine, 1) == NULL);
  EXPECT_OK(ingot_context_create(engine, 1, &context));
  ingot_engine_destroy(engine);

  EXPECT(next_sum(context) == x[0]);
  EXPECT_OK(ingot_context_fork(context, &fork));
  EXPECT_OK(ingot_context_reset_state(context));
  EXPECT(next_sum(fork) == 2 * x[0] && next_sum(context) == x[0]);
  const IngotTensor value = rows_at(x, INGOT_LOCATION_HOST);
  EXPECT_OK(ingot_context_set_state(fork, "sum", &value));
  EXPECT(next_sum(fork) == 2 * x[0]);
  EXPECT_FAILURE(ingot_context_truncate_state(fork, 0), INGOT_ERROR_BAD_ARGUMENT, "cannot be cut back");
  ingot_context_destroy(context);
  ingot_context_destroy(fork);
}

static void print_note(void* stream, const char* message) { fprintf(stream, "note: %s\n", message); }

int main(int argc, char** argv) {
  EXPECT(argc == 2);
  fixture = argv[1];
  for (int i = 0; i < kCount; ++i) x[i] = (float)(i - 30) / 16;
  test_an_engine_describes_itself();
  test_every_way_to_run_agrees();
  test_an_output_can_be_the_next_input();
  test_a_context_keeps_a_state();
  test_mistakes_are_statuses();
  test_structs_of_a_later_release();

  const IngotOptions options = {.struct_size = sizeof options, .note = print_note, .user_data = stdout};
  IngotEngine* engine = NULL;
  EXPECT_OK(ingot_engine_load(fixture, &options, &engine));
  if (strcmp(ingot_engine_device(engine), "cpu") == 0) {
    ingot_engine_destroy(engine);
    puts("passed, but for device memory: there is no GPU");
  } else {
    test_device_memory_on_a_stream(engine);
    puts("passed");
  }
  return 0;
}
