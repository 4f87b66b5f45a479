#include "engine/manifest.h"

#include <bit>

#include "engine/manifest_generated.h"
#include "engine/tables.h"

namespace ingot::engine {
namespace {

static_assert(std::endian::native == std::endian::little, "engine files are little-endian");

using Dictionary = std::map<std::string, std::string>;

fb::Extent put_extent(const Extent& extent) { return {extent.offset, extent.bytes}; }
Extent get_extent(const fb::Extent* extent) { return {extent->offset(), extent->bytes()}; }

auto put_pair(Builder& b, const Dictionary::value_type& pair) {
  return fb::CreatePair(b, b.CreateString(pair.first), b.CreateString(pair.second));
}
Dictionary get_pairs(const flatbuffers::Vector<flatbuffers::Offset<fb::Pair>>* pairs) {
  Dictionary dictionary;
  for (const fb::Pair* pair : *pairs) dictionary[pair->key()->str()] = pair->value()->str();
  return dictionary;
}

auto put_hint(Builder& b, const Profile::value_type& hint) {
  const auto& [name, range] = hint;
  return fb::CreateHint(b, b.CreateString(name), b.CreateVector(range.min), b.CreateVector(range.opt),
                        b.CreateVector(range.max));
}
auto put_profile(Builder& b, const Profile& profile) {
  return fb::CreateProfile(b, put_each(b, profile, put_hint));
}
Profile get_profile(const fb::Profile* stored) {
  Profile profile;
  for (const fb::Hint* hint : *stored->hints()) {
    profile[hint->name()->str()] = {get_numbers(hint->min()), get_numbers(hint->opt()),
                                    get_numbers(hint->max())};
  }
  return profile;
}

auto put_options(Builder& b, const Options& options) {
  return fb::CreateBuildOptions(
      b, b.CreateString(options.precision), put_each(b, options.profiles, put_profile),
      put_each(b, options.input_formats, put_pair), put_each(b, options.output_formats, put_pair),
      put_strings(b, options.keep_fp32), options.effort, put_each(b, options.metadata, put_pair),
      options.scratch_limit, put_each(b, options.state, put_pair), b.CreateString(options.weight_precision));
}
Options get_options(const fb::BuildOptions* options) {
  return {.precision = options->precision()->str(),
          .profiles = converted(*options->profiles(), get_profile),
          .input_formats = get_pairs(options->input_formats()),
          .output_formats = get_pairs(options->output_formats()),
          .keep_fp32 = get_strings(options->keep_fp32()),
          .effort = options->effort(),
          .metadata = get_pairs(options->metadata()),
          .scratch_limit = options->scratch_limit(),
          .state = options->state() != nullptr ? get_pairs(options->state()) : Dictionary(),
          .weight_precision = flatbuffers::GetString(options->weight_precision())};
}

auto put_range(Builder& b, const std::pair<const std::string, TensorRange>& named) {
  const auto& [tensor, range] = named;
  return fb::CreateRange(b, b.CreateString(tensor), range.low, range.high,
                         b.CreateVector(range.channel_scales), b.CreateVector(range.covariance));
}
auto put_calibration(Builder& b, const Calibration& calibration) {
  return fb::CreateCalibration(b, b.CreateString(calibration.identity), b.CreateString(calibration.method),
                               calibration.max_error, put_each(b, calibration.ranges, put_range),
                               put_strings(b, calibration.float_layers));
}
Calibration get_calibration(const fb::Calibration* stored) {
  Calibration calibration{.identity = stored->identity()->str(),
                          .method = stored->method()->str(),
                          .max_error = stored->max_error(),
                          .float_layers = get_strings(stored->float_layers())};
  for (const fb::Range* range : *stored->ranges()) {
    calibration.ranges[range->tensor()->str()] = {
        range->low(), range->high(), get_numbers(range->channel_scales()),
        range->covariance() != nullptr ? get_numbers(range->covariance()) : std::vector<std::int8_t>()};
  }
  return calibration;
}

auto put_view(Builder& b, const RecipeView& view) {
  return fb::CreateView(b, static_cast<fb::ViewKind>(view.kind), b.CreateVector(view.numbers),
                        b.CreateVector(view.divisors));
}
RecipeView get_view(const fb::View* view) {
  return {static_cast<RecipeView::Kind>(view->kind()), get_numbers(view->numbers()),
          view->divisors() != nullptr ? get_numbers(view->divisors()) : std::vector<float>()};
}

auto put_recipe(Builder& b, const Recipe& recipe) {
  return fb::CreateRecipe(b, b.CreateString(recipe.initializer), recipe.offset,
                          static_cast<std::uint8_t>(recipe.dtype), b.CreateVector(recipe.shape),
                          put_each(b, recipe.views, put_view));
}
Recipe get_recipe(const fb::Recipe* recipe) {
  return {recipe->initializer()->str(), recipe->offset(), static_cast<DType>(recipe->dtype()),
          get_numbers(recipe->shape()), converted(*recipe->views(), get_view)};
}

auto put_plan(Builder& b, const StoredPlan& plan) {
  const fb::Extent tables = put_extent(plan.tables);
  return fb::CreateStoredPlan(b, b.CreateString(plan.target), b.CreateString(plan.compiler), &tables,
                              b.CreateVectorOfStructs(converted(plan.weights, put_extent)),
                              plan.code_release);
}
StoredPlan get_plan(const fb::StoredPlan* plan) {
  return {plan->target()->str(), plan->compiler()->str(), get_extent(plan->tables()),
          converted(aligned(plan->weights()), get_extent), plan->code_release()};
}

}  // namespace

std::vector<std::byte> encode_manifest(const Manifest& manifest) {
  Builder b;
  const fb::Extent source = put_extent(manifest.source);
  return finish(b, fb::CreateManifest(
                       b, b.CreateString(manifest.producer), put_options(b, manifest.options),
                       put_each(b, manifest.metadata, put_pair), &source,
                       put_each(b, manifest.recipes, put_recipe), put_each(b, manifest.plans, put_plan),
                       b.CreateVector(manifest.checksums), put_calibration(b, manifest.options.calibration)));
}

Manifest decode_manifest(std::span<const std::byte> bytes) {
  const auto& manifest = verified_root<fb::Manifest>(bytes);
  Options options = get_options(manifest.options());
  if (manifest.calibration() != nullptr) options.calibration = get_calibration(manifest.calibration());
  return {manifest.producer()->str(),
          std::move(options),
          get_pairs(manifest.metadata()),
          get_extent(manifest.source()),
          converted(*manifest.recipes(), get_recipe),
          converted(*manifest.plans(), get_plan),
          get_numbers(manifest.checksums())};
}

}  // namespace ingot::engine
