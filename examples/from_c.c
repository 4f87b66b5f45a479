// Runs an engine on zeros, from C.
//
//   from_c ENGINE [DEVICE]
#include <stdio.h>
#include <stdlib.h>

#include "ingot/c_api.h"

static void check(IngotStatus status) {
  if (status == INGOT_OK) return;
  fprintf(stderr, "%s\n", ingot_last_error());
  exit(1);
}

static size_t count_of(const int64_t* shape, size_t rank) {
  size_t count = 1;
  for (size_t axis = 0; axis < rank; ++axis) count *= (size_t)shape[axis];
  return count;
}

// The caller frees the result, after the run.
static void* bind_zeros(IngotContext* context, const IngotTensorInfo* input) {
  const IngotTensor zeros = {
      .struct_size = sizeof zeros,
      .data = calloc(count_of(input->typical_shape, input->rank), ingot_dtype_size(input->dtype)),
      .shape = input->typical_shape,
      .rank = input->rank,
      .dtype = input->dtype,
  };
  check(ingot_context_bind_input(context, input->name, &zeros));
  return zeros.data;
}

static void print_output(IngotContext* context, const char* name) {
  IngotTensor output = {.struct_size = sizeof output};
  check(ingot_context_get_output(context, name, &output));
  const size_t count = count_of(output.shape, output.rank);
  printf("%s: %zu elements", name, count);
  if (output.dtype == INGOT_F32 && count > 0) printf(", from %g", *(const float*)output.data);
  printf("\n");
}

int main(int argc, char** argv) {
  if (argc < 2) {
    fprintf(stderr, "usage: from_c ENGINE [DEVICE]\n");
    return 2;
  }
  const IngotOptions options = {.struct_size = sizeof options, .device = argc > 2 ? argv[2] : NULL};
  IngotEngine* engine = NULL;
  IngotContext* context = NULL;
  check(ingot_engine_load(argv[1], &options, &engine));
  check(ingot_context_create(engine, 0, &context));

  IngotTensorInfo info = {.struct_size = sizeof info};
  const size_t inputs = ingot_engine_input_count(engine);
  void** memory = calloc(inputs, sizeof *memory);
  for (size_t i = 0; i < inputs; ++i) {
    check(ingot_engine_input_info(engine, i, &info));
    memory[i] = bind_zeros(context, &info);
  }
  check(ingot_context_run(context));
  for (size_t i = 0; i < ingot_engine_output_count(engine); ++i) {
    check(ingot_engine_output_info(engine, i, &info));
    print_output(context, info.name);
  }

  ingot_context_destroy(context);
  ingot_engine_destroy(engine);
  for (size_t i = 0; i < inputs; ++i) free(memory[i]);
  free(memory);
  return 0;
}
