#include "ingot/engine.h"

#include <algorithm>

#include "api/describe.h"
#include "api/engine_state.h"
#include "base/error.h"
#include "runtime/budget.h"
#include "runtime/footprint.h"

namespace ingot {

const std::vector<TensorInfo>& Engine::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& Engine::outputs() const { return state_->outputs; }
const std::map<std::string, std::string>& Engine::metadata() const {
  return state_->file.manifest().metadata;
}
std::string Engine::device() const { return state_->device != nullptr ? state_->device->name() : ""; }
const LoadReport& Engine::load_report() const { return state_->report; }
EngineInfo Engine::info() const { return state_->info ? *state_->info : api::describe_file(state_->file); }

MemoryNeed Engine::memory(const std::map<std::string, Shape>& input_shapes) const {
  if (!state_->plan)
    fail(Code::unsupported, "this model is specialised on its inputs, so only a run can tell its memory");
  const plan::Plan& plan = *state_->plan;
  const plan::Block& main = plan.blocks.front();
  Sizes symbols = runtime::typical_symbols(plan);
  for (const auto& [name, shape] : input_shapes) {
    const plan::Port& port = main.inputs[api::port_index(main.inputs, name, "input")];
    runtime::check_rank(port, shape);
    runtime::bind_symbols(port, shape, symbols);
  }
  // Under a limit, the batch runs in slices.
  const auto bound =
      state_->loaded ? state_->loaded->resources().tightest_bound() : runtime::Resources::Bound();
  if (bound.limit != 0 && plan.row_symbol >= 0) {
    std::int64_t& rows = symbols[plan.row_symbol];
    rows = std::max<std::int64_t>(1, runtime::most_that_fit(rows, [&](std::int64_t count) {
                                    rows = count;
                                    const MemoryNeed need = runtime::memory_need(plan, symbols);
                                    return need.activations + need.scratch <= bound.room();
                                  }));
  }
  return runtime::memory_need(plan, symbols);
}

Bytes Engine::bytes() const {
  const Image& image = state_->file.image();
  if (!image.owner) {
    fail(Code::bad_argument,
         "this engine went to the GPU straight from the caller's bytes, and kept no copy; save those bytes, "
         "or "
         "give them an owner when loading");
  }
  Bytes bytes(image.bytes.data(), image.bytes.size());
  bytes.owner = image.owner;
  return bytes;
}

void Engine::save(const std::filesystem::path& path) const {
  const Bytes whole = bytes();
  engine::FileSink sink(path);
  const Image& image = state_->file.image();
  for (std::size_t at = 0; at < whole.size; at += kHugePageBytes) {
    const auto piece = image.bytes.subspan(at, std::min(kHugePageBytes, whole.size - at));
    sink.write(piece);
    image.drop_pages(piece);  // Or a save would break a limit on the resident set.
  }
  sink.commit();
}

std::string version() { return INGOT_VERSION; }

}  // namespace ingot
