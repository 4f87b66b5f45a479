#include "builder/variants.h"

#include <algorithm>
#include <list>

#include "builder/cache.h"
#include "builder/formats.h"
#include "engine/checksum.h"

namespace ingot::builder {
namespace {

// Each holds its own copy of the weights. One that is dropped comes back from the cache.
constexpr std::size_t kMostLoaded = 8;

class CachedVariants final : public api::Variants {
 public:
  CachedVariants(const engine::EngineFile& file, Device& device, Options options,
                 std::shared_ptr<runtime::Resources> part)
      : file_(file), device_(device), options_(std::move(options)), allowance_{std::move(part), true} {
    options_.device = device.name();
    options_.state.clear();  // The context above the variants keeps it.
  }

  std::vector<TensorInfo> inputs() const override {
    return described(onnx::declared_inputs(*stored_model(file_)), options_.input_formats);
  }
  std::vector<TensorInfo> outputs() const override {
    return described(onnx::declared_outputs(*stored_model(file_)), options_.output_formats);
  }
  bool has_default(std::string_view input) const override {
    const std::lock_guard turn(building_);
    if (!defaults_) defaults_ = onnx::inputs_with_defaults(*stored_model(file_));
    return defaults_->contains(input);
  }

  std::shared_ptr<runtime::Resources> own_resources() const override { return allowance_.part; }

  std::shared_ptr<const api::Variant> select(const api::Views& inputs) const override {
    onnx::Feed feed;
    for (const auto& [name, view] : inputs) {
      const void* data = view.location == Location::host ? view.data : nullptr;
      feed[name] = in_model_order(name, Array::borrow(view.dtype, view.shape, data, nullptr), options_);
    }
    if (auto variant = find(feed)) return variant;
    const std::lock_guard turn(building_);
    if (auto variant = find(feed)) return variant;  // Another thread has built it meanwhile.
    make_room();
    std::list<Entry> entry;
    device_.as_current([&] { entry.push_back(specialize(feed)); });
    const std::lock_guard lock(mutex_);
    loaded_.splice(loaded_.begin(), entry);
    return loaded_.front().variant;
  }

 private:
  struct Entry {
    onnx::Assumptions assumptions;
    std::shared_ptr<const api::Variant> variant;
  };

  std::shared_ptr<const api::Variant> find(const onnx::Feed& feed) const {
    const std::lock_guard lock(mutex_);
    const auto found =
        std::ranges::find_if(loaded_, [&](const Entry& entry) { return entry.assumptions.hold_for(feed); });
    if (found == loaded_.end()) return nullptr;
    loaded_.splice(loaded_.begin(), loaded_, found);
    return found->variant;
  }

  void make_room() const {
    std::list<Entry> dropped;  // Freed outside the lock.
    const std::lock_guard lock(mutex_);
    if (loaded_.size() == kMostLoaded) dropped.splice(dropped.end(), loaded_, std::prev(loaded_.end()));
  }

  Entry specialize(const onnx::Feed& feed) const {
    const std::vector<api::Target> targets = api::resolve_targets(options_);
    if (!model_) model_.emplace(file_, api::holding_for(targets, options_));
    onnx::Specialization special = model_->import_for(feed, options_);
    const std::string key = special.assumptions.key();
    api::Compiler::Result built = build_or_load(
        model_->proto(), engine::checksum(std::as_bytes(std::span(key)), file_.fingerprint()), targets,
        options_, [&] { return Compilation(std::move(special.graph), targets.front(), options_); });
    Engine engine = api::activate(std::move(built.file), &device_, options_, {}, nullptr, allowance_);
    return {std::move(special.assumptions), std::make_shared<api::Variant>(api::Variant{
                                                std::move(engine), std::move(special.stacked_parts)})};
  }

  engine::EngineFile file_;
  Device& device_;
  Options options_;
  runtime::Allowance allowance_;
  mutable TurnMutex building_;
  // These are read when they are first needed, since an engine with a plan seldom needs them.
  mutable std::optional<SourceModel> model_;
  mutable std::optional<std::set<std::string, std::less<>>> defaults_;
  mutable BriefMutex mutex_;
  mutable std::list<Entry> loaded_;  // The most recently used first.
};

}  // namespace

std::unique_ptr<api::Variants> variants_of(const engine::EngineFile& file, Device& device, Options options,
                                           std::shared_ptr<runtime::Resources> part) {
  // Variants are built during runs, when whatever these refer to may be gone.
  options.progress = nullptr;
  options.log = nullptr;
  return std::make_unique<CachedVariants>(file, device, std::move(options), std::move(part));
}

}  // namespace ingot::builder
