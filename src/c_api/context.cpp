#include <map>
#include <set>
#include <utility>

#include "c_api/boundary.h"

// One set of bindings for both ways to run, and an owner for what the caller is shown.
struct IngotContext {
 public:
  IngotContext(const ingot::Engine& engine, int threads) : context_(engine.create_context(threads)) {
    const auto& inputs = engine.inputs();
    for (const ingot::TensorInfo& output : engine.outputs()) {
      if (std::ranges::count(inputs, output.name, &ingot::TensorInfo::name) == 0)
        only_outputs_.insert(output.name);
    }
  }

  IngotContext* fork() { return new IngotContext(context_.fork(), only_outputs_); }

  const ingot::Tensor& state(const char* name) {
    const Tensors found = context_.get_state({name});
    if (found.empty())
      ingot::fail(ingot::Code::bad_argument, "no run has given the state '{}' a shape yet", name);
    return states_[name] = found.begin()->second;
  }

  void bind_input(const char* name, const ingot::TensorView& tensor) {
    if (only_outputs_.contains(name))
      ingot::fail(ingot::Code::bad_argument, "'{}' is an output; bind it with ingot_context_bind_output",
                  name);
    bound().bind(name, tensor);
    inputs_[name] = tensor;
  }

  void bind_output(const char* name, const ingot::TensorView& tensor) {
    bound().bind_output(name, tensor);
    outputs_[name] = tensor;
  }

  void unbind_all() {
    context_.unbind_all();
    inputs_.clear();
    outputs_.clear();
  }

  const ingot::Shape& output_shape(const char* name) { return shapes_[name] = bound().output_shape(name); }

  // In both, the last results live until the run is under way, since they may be its inputs.
  void run() {
    const Tensors last = std::exchange(results_, {});
    has_results_to_take_ = false;
    is_bound_ = false;
    results_ = context_.run(inputs_, outputs_);
  }

  void enqueue(ingot::Stream stream) {
    const Tensors last = std::exchange(results_, {});
    has_results_to_take_ = false;
    bound().enqueue(stream);
    has_results_to_take_ = true;
  }

  const ingot::Tensor& result(const char* name) {
    if (const auto found = results_.find(name); found != results_.end()) return found->second;
    if (!has_results_to_take_) ingot::fail(ingot::Code::bad_argument, "no run has made an output '{}'", name);
    return results_[name] = context_.take_output(name);
  }

  ingot::Context& native() { return context_; }

 private:
  using Tensors = std::map<std::string, ingot::Tensor>;

  IngotContext(ingot::Context context, std::set<std::string> only_outputs)
      : context_(std::move(context)), only_outputs_(std::move(only_outputs)) {}

  // Context::run forgets the bindings.
  ingot::Context& bound() {
    if (is_bound_) return context_;
    for (const auto& [name, tensor] : inputs_) context_.bind(name, tensor);
    for (const auto& [name, tensor] : outputs_) context_.bind_output(name, tensor);
    is_bound_ = true;
    return context_;
  }

  ingot::Context context_;
  std::set<std::string> only_outputs_;  // Context::bind would take them.
  std::map<std::string, ingot::TensorView> inputs_;
  std::map<std::string, ingot::TensorView> outputs_;
  std::map<std::string, ingot::Shape> shapes_;
  Tensors results_;
  Tensors states_;
  bool is_bound_ = true;
  bool has_results_to_take_ = false;
};

namespace ingot::c_api {
namespace {

constexpr std::size_t kFirstTensorSize = INGOT_SIZE_THROUGH(IngotTensor, location);

TensorView to_view(const IngotTensor* given) {
  const IngotTensor tensor = read_struct(given, kFirstTensorSize, "tensor");
  if (ingot_dtype_size(tensor.dtype) == 0)
    fail(Code::bad_type, "the tensor's dtype is {}, which is no IngotDType", tensor.dtype);
  if (tensor.location != INGOT_LOCATION_HOST && tensor.location != INGOT_LOCATION_DEVICE)
    fail(Code::bad_argument,
         "the tensor's location is {}, and not INGOT_LOCATION_HOST or INGOT_LOCATION_DEVICE",
         tensor.location);
  if (tensor.rank > 0) required(tensor.shape, "tensor->shape");
  return {tensor.data, static_cast<DType>(tensor.dtype), Shape(tensor.shape, tensor.shape + tensor.rank),
          tensor.location == INGOT_LOCATION_HOST ? Location::host : Location::device};
}

void show(const Tensor& tensor, IngotTensor* target) {
  write_struct<IngotTensor>(
      {.data = tensor.data,
       .shape = tensor.shape.data(),
       .rank = tensor.shape.size(),
       .dtype = static_cast<IngotDType>(tensor.dtype),
       .location = tensor.location == Location::device ? INGOT_LOCATION_DEVICE : INGOT_LOCATION_HOST},
      target, kFirstTensorSize, "tensor");
}

}  // namespace
}  // namespace ingot::c_api

using ingot::c_api::guarded;
using ingot::c_api::required;

IngotStatus ingot_context_create(const IngotEngine* engine, int32_t threads, IngotContext** context) {
  return guarded([&] {
    required(context, "context");
    *context = new IngotContext(required(engine, "engine")->engine, threads);
  });
}

void ingot_context_destroy(IngotContext* context) { delete context; }

IngotStatus ingot_context_bind_input(IngotContext* context, const char* name, const IngotTensor* tensor) {
  return guarded([&] {
    required(context, "context")->bind_input(required(name, "name"), ingot::c_api::to_view(tensor));
  });
}

IngotStatus ingot_context_bind_output(IngotContext* context, const char* name, const IngotTensor* tensor) {
  return guarded([&] {
    required(context, "context")->bind_output(required(name, "name"), ingot::c_api::to_view(tensor));
  });
}

IngotStatus ingot_context_unbind_all(IngotContext* context) {
  return guarded([&] { required(context, "context")->unbind_all(); });
}

IngotStatus ingot_context_output_shape(IngotContext* context, const char* name, const int64_t** shape,
                                       size_t* rank) {
  return guarded([&] {
    required(shape, "shape");
    required(rank, "rank");
    const ingot::Shape& sizes = required(context, "context")->output_shape(required(name, "name"));
    *shape = sizes.data();
    *rank = sizes.size();
  });
}

IngotStatus ingot_context_run(IngotContext* context) {
  return guarded([&] { required(context, "context")->run(); });
}

IngotStatus ingot_context_enqueue(IngotContext* context, void* stream) {
  return guarded([&] { required(context, "context")->enqueue(stream); });
}

IngotStatus ingot_context_synchronize(IngotContext* context, void* stream) {
  return guarded([&] { required(context, "context")->native().synchronize(stream); });
}

IngotStatus ingot_context_get_output(IngotContext* context, const char* name, IngotTensor* tensor) {
  return guarded(
      [&] { ingot::c_api::show(required(context, "context")->result(required(name, "name")), tensor); });
}

IngotStatus ingot_context_reset_state(IngotContext* context) {
  return guarded([&] { required(context, "context")->native().reset_state(); });
}

IngotStatus ingot_context_get_state(IngotContext* context, const char* name, IngotTensor* tensor) {
  return guarded(
      [&] { ingot::c_api::show(required(context, "context")->state(required(name, "name")), tensor); });
}

IngotStatus ingot_context_set_state(IngotContext* context, const char* name, const IngotTensor* tensor) {
  return guarded([&] {
    required(context, "context")
        ->native()
        .set_state({{required(name, "name"), ingot::c_api::to_view(tensor)}});
  });
}

IngotStatus ingot_context_truncate_state(IngotContext* context, int64_t length) {
  return guarded([&] { required(context, "context")->native().truncate_state(length); });
}

IngotStatus ingot_context_select_state_rows(IngotContext* context, const int64_t* rows, size_t count) {
  return guarded([&] {
    const int64_t* first = required(rows, "rows");
    required(context, "context")->native().select_state_rows({first, first + count});
  });
}

IngotStatus ingot_context_fork(IngotContext* context, IngotContext** fork) {
  return guarded([&] {
    required(fork, "fork");
    *fork = required(context, "context")->fork();
  });
}

IngotStatus ingot_context_set_seed(IngotContext* context, uint64_t seed) {
  return guarded([&] { required(context, "context")->native().set_seed(seed); });
}

IngotStatus ingot_context_cancel(IngotContext* context) {
  return guarded([&] { required(context, "context")->native().cancel(); });
}
