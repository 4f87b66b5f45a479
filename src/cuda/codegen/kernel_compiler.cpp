#include "cuda/codegen/kernel_compiler.h"

#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "cuda/backend.h"
#include "cuda/codegen/kernel_headers.h"
#include "cuda/codegen/miscompiles.h"
#include "cuda/nvrtc/search.h"

namespace ingot::cuda {
namespace {

std::vector<std::string> flags_for(const Target& target, std::pair<int, int> release) {
  std::vector<std::string> flags = {
      fmt::format("-arch=sm_{}{}", target.capability, target.has_wgmma ? "a" : ""), "-std=c++20",
      "-default-device", fmt::format("-DINGOT_OVERLAP={}", target.can_overlap ? 1 : 0),
      "-Xptxas=-warn-spills",
      // Generated code has unused names and redundant comparisons by nature.
      "-diag-suppress=111,128,177,186,514,550"};
  // It would keep a second copy of each kernel in the driver's cache.
  constexpr std::pair kFirstWithCache(12, 9);
  if (release >= kFirstWithCache) flags.emplace_back("-no-cache");
  return flags;
}

Nvrtc required_nvrtc(const Target& target) {
  const Nvrtc nvrtc = find_nvrtc(target.capability);
  if (nvrtc.library == nullptr) throw Error(Code::no_device, why_no_nvrtc(target.capability));
  return nvrtc;
}

}  // namespace

bool compiler_available(std::string* reason, const std::string& target) {
  const int capability = Target::parse(target).capability;
  const bool found = find_nvrtc(capability).library != nullptr;
  if (!found && reason != nullptr) *reason = why_no_nvrtc(capability);
  return found;
}

std::pair<int, int> compiler_release(const std::string& target) {
  return find_nvrtc(Target::parse(target).capability).version();
}

std::string compiler_advice(const std::string& name) {
  Target target = Target::parse(name);
  if (!target.has_fp8()) return {};
  target.nvrtc = compiler_release(name);
  if (target.compiles_all_bytes()) return {};
  return fmt::format(
      "NVRTC {}.{} cannot compile the FP8 kernels of {}, nor all its fastest INT8 ones; install 12.4 or "
      "later",
      target.nvrtc.first, target.nvrtc.second, name);
}

KernelCompiler::KernelCompiler(Target target, const std::filesystem::path& cache_folder)
    : target_(std::move(target)),
      cache_(cache_folder, "kernels"),
      pool_(required_nvrtc(target_), nvrtc_worker_program()) {
  const auto [major, minor] = required_nvrtc(target_).version();
  flags_ = flags_for(target_, {major, minor});
  environment_ = fmt::format("{}.{} {}", major, minor, join(flags_));
  for (const KernelHeader& header : kernel_headers()) environment_ += header.text;
  environment_ = digest(environment_);
}

std::string KernelCompiler::key_of(const std::string& source) const { return digest(environment_ + source); }

std::string KernelCompiler::compile(const std::string& source, std::string* warnings) const {
  const std::string key = key_of(source);
  if (std::optional<std::string> cached = cache_.find(key)) return std::move(*cached);

  std::string cubin = run_nvrtc(source, warnings);
  if (has_lost_copy_policy(cubin)) cubin = run_nvrtc("#define INGOT_NO_COPY_POLICY\n" + source, warnings);
  cache_.keep(key, cubin);
  return cubin;
}

std::string KernelCompiler::run_nvrtc(const std::string& source, std::string* warnings) const {
  Nvrtc::Job job{.source = source, .flags = flags_};
  for (const KernelHeader& header : kernel_headers()) {
    job.header_names.emplace_back(header.name);
    job.header_texts.emplace_back(header.text);
  }
  Nvrtc::Outcome outcome = pool_.compile(job);

  constexpr int kInvalidOption = 5;
  if (outcome.status == kInvalidOption) {
    fail(Code::no_device, "this NVRTC cannot compile for {}; install a newer one: {}", target_.name,
         outcome.log);
  }
  if (outcome.status != 0) {
    fail(Code::internal, "internal error: a generated kernel does not compile; please report this\n{}\n{}",
         outcome.log, source);
  }
  if (warnings != nullptr) *warnings = outcome.log;
  return std::move(outcome.cubin);
}

}  // namespace ingot::cuda
