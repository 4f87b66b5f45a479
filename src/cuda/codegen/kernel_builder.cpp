#include "cuda/codegen/kernel_builder.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"

namespace ingot::cuda {
namespace {

template <class T>
void append_bytes(plan::Bytes& bytes, const T& value) {
  const auto* begin = reinterpret_cast<const std::byte*>(&value);
  bytes.insert(bytes.end(), begin, begin + sizeof value);
}

void append_map(const TensorMapSpec& spec, LaunchSpec& launch) {
  TensorMapHeader header{.element = spec.element,
                         .rank = static_cast<std::uint32_t>(spec.sizes.size()),
                         .im2col = spec.steps.empty() ? 0U : 1U};
  std::fill(std::begin(header.box), std::end(header.box), 1);
  std::copy(spec.box.begin(), spec.box.end(), header.box);
  std::copy(spec.steps.begin(), spec.steps.end(), header.steps + 1);
  append_bytes(launch.config, header);
  launch.sizes.insert(launch.sizes.end(), spec.sizes.begin(), spec.sizes.end());
  for (const Dim& stride : spec.strides) launch.sizes.push_back(stride * header.element_bytes());
  launch.sizes.insert(launch.sizes.end(), spec.lower_corner.begin(), spec.lower_corner.end());
  launch.sizes.insert(launch.sizes.end(), spec.upper_corner.begin(), spec.upper_corner.end());
}

}  // namespace

KernelBuilder::KernelBuilder(const Target& target, std::string_view header) : target_(&target) {
  include(header);
}

void KernelBuilder::include(std::string_view header) {
  const std::string line = fmt::format("#include \"{}\"\n", header);
  if (includes_.find(line) == std::string::npos) includes_ += line;
}

void KernelBuilder::map(std::string name, TensorMapSpec spec, Use use) {
  maps_.push_back({std::move(name), std::move(spec), use});
}

std::string KernelBuilder::type(DType type) {
  if (size_of(type) == 1 && arithmetic_type(type) != type) include("tiny_types.cuh");
  return to_string(type);
}

void KernelBuilder::pointer(std::string name, DType element, plan::Address address, Use use) {
  pointer(std::move(name), type(element), address, use);
}

void KernelBuilder::pointer(std::string name, std::string_view type, plan::Address address, Use use) {
  std::string declaration = fmt::format("{}{}* {}", use == Use::read ? "const " : "", type, name);
  if (std::ranges::count(pointers_, declaration, &Member<plan::Address>::declaration) == 0)
    pointers_.push_back({std::move(declaration), address, use});
}

void KernelBuilder::size(std::string name, const Dim& value) { sizes_.push_back({std::move(name), value}); }
void KernelBuilder::wide_size(std::string name, const Dim& value) {
  wide_sizes_.push_back({std::move(name), value});
}

std::string KernelBuilder::expression(const Dim& value, bool wide) {
  if (value.is_constant()) return fmt::format("{}{}", value.value(), wide ? "ll" : "");
  std::vector<Member<Dim>>& members = wide ? wide_sizes_ : sizes_;
  const std::string prefix = wide ? "wide" : "size";
  const auto is_it = [&](const Member<Dim>& member) {
    return member.value == value && member.declaration.starts_with(prefix);
  };
  auto found = std::find_if(members.begin(), members.end(), is_it);
  if (found == members.end())
    found = members.insert(found, {fmt::format("{}{}", prefix, members.size()), value});
  return "args." + found->declaration;
}

std::string KernelBuilder::variable(const Dim& value) {
  wide_size(fmt::format("variable{}", wide_sizes_.size()), value);
  return "args." + wide_sizes_.back().declaration;
}

std::string KernelBuilder::source(std::string_view entry, const Geometry& geometry) const {
  std::string text = includes_ + "namespace ingot::cuda {\nstruct Args {\n" + constants_;
  text += fmt::format("  static constexpr int kThreads = {};\n", geometry.threads);
  for (const auto& member : maps_) text += fmt::format("  TensorMap {};\n", member.declaration);
  for (const auto& member : pointers_) text += fmt::format("  {};\n", member.declaration);
  for (const auto& member : sizes_) text += fmt::format("  alignas(8) int {};\n", member.declaration);
  for (const auto& member : wide_sizes_) text += fmt::format("  i64 {};\n", member.declaration);
  text += "};\n" + definitions_;
  text += fmt::format("extern \"C\" __global__ __launch_bounds__({}, {}) ", geometry.threads,
                      geometry.blocks_per_processor);
  if (geometry.cluster > 1) text += fmt::format("__cluster_dims__({}, 1, 1) ", geometry.cluster);
  const char* qualifier = target_->capability >= 70 ? "__grid_constant__ " : "";
  return text + fmt::format("void entry(const {}Args args) {{ {}(args); }}\n}}\n", qualifier, entry);
}

Kernel KernelBuilder::finish(std::string label, std::string_view entry, const Geometry& geometry) const {
  LaunchHeader header{.threads = static_cast<std::uint32_t>(geometry.threads),
                      .shared_bytes = static_cast<std::uint32_t>(geometry.shared_bytes),
                      .maps = static_cast<std::uint32_t>(maps_.size()),
                      .narrow_sizes = static_cast<std::uint32_t>(sizes_.size()),
                      .overlaps = target_->can_overlap ? 1U : 0U,
                      .prefers_cache = geometry.prefers_cache || !target_->can_overlap ? 1U : 0U,
                      .tensor_core_bytes = static_cast<std::uint32_t>(tensor_core_bytes_)};
  LaunchSpec launch{.kernel = std::move(label), .sizes = {geometry.blocks}};
  const auto add_address = [&](plan::Address address, Use use) {
    INGOT_ASSERT(launch.addresses.size() < 64);
    const std::uint64_t bit = std::uint64_t{1} << launch.addresses.size();
    header.reads |= use != Use::write ? bit : 0;
    header.writes |= use != Use::read ? bit : 0;
    launch.addresses.push_back(address);
  };
  for (const auto& member : maps_) add_address(member.value.base, member.use);
  for (const auto& member : pointers_) add_address(member.value, member.use);

  append_bytes(launch.config, header);
  for (const auto& member : maps_) append_map(member.value, launch);
  for (const auto& member : sizes_) launch.sizes.push_back(member.value);
  for (const auto& member : wide_sizes_) launch.sizes.push_back(member.value);
  return {source(entry, geometry), std::move(launch)};
}

}  // namespace ingot::cuda
