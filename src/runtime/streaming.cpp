#include "runtime/streaming.h"

#include <algorithm>
#include <map>
#include <span>

namespace ingot::runtime {
namespace {

// A bias takes less room than its copy takes time.
constexpr std::uint64_t kSmallestStreamed = 16 << 10;
// A piece holds this much, or the weights of one step.
constexpr std::uint64_t kPieceBytes = 4 << 20;

// By the step that first reads them. The weights of branches and loops stay on the device.
std::map<std::uint32_t, std::vector<WeightUpload>> candidates_of(const plan::Plan& plan,
                                                                 std::int64_t resident) {
  std::vector<int> readers(plan.weight_bytes.size());
  for (const plan::Block& block : plan.blocks) {
    for (const plan::Buffer& buffer : block.buffers) {
      if (buffer.kind == plan::Buffer::Kind::weight) ++readers[buffer.index];
    }
  }
  std::vector<WeightUpload> uploads;
  const std::vector<plan::Buffer>& buffers = plan.blocks.front().buffers;
  for (std::uint32_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].kind != plan::Buffer::Kind::weight || readers[buffers[i].index] != 1) continue;
    const std::uint64_t bytes = plan.weight_bytes[buffers[i].index];
    if (bytes >= kSmallestStreamed) uploads.push_back({i, buffers[i].index, bytes});
  }
  std::ranges::stable_sort(uploads, std::greater(), &WeightUpload::bytes);
  std::map<std::uint32_t, std::vector<WeightUpload>> candidates;
  for (const WeightUpload& upload : std::span(uploads).subspan(std::min(resident, std::ssize(uploads))))
    candidates[buffers[upload.buffer].first_step].push_back(upload);
  return candidates;
}

}  // namespace

Pieces stream_weights(plan::Plan& plan, const Streaming& streaming) {
  auto candidates = candidates_of(plan, streaming.resident);
  plan::Block& main = plan.blocks.front();
  Pieces stages;
  std::uint32_t count = 0;
  std::uint32_t step = 0;
  for (const plan::Stage& stage : main.stages) {
    std::vector<Piece>& pieces = stages.emplace_back();
    std::uint64_t held = 0;
    for (const std::uint32_t end = step + stage.steps.size(); step < end; ++step) {
      std::uint64_t bytes = 0;
      for (const WeightUpload& upload : candidates[step]) bytes += upload.bytes;
      if (pieces.empty() || (bytes > 0 && held + bytes > kPieceBytes)) {
        pieces.push_back({.index = count++});
        held = 0;
      }
      Piece& piece = pieces.back();
      const std::uint32_t lead =
          streaming.overlaps && pieces.size() > 1 ? pieces[pieces.size() - 2].steps : 0;
      for (const WeightUpload& upload : candidates[step]) {
        main.buffers[upload.buffer].kind = plan::Buffer::Kind::temporary;
        main.buffers[upload.buffer].first_step = step - piece.steps - lead;
        plan.weight_bytes[upload.weight] = 0;
        piece.uploads.push_back(upload);
      }
      held += bytes;
      ++piece.steps;
    }
    ++step;  // The control.
  }
  return stages;
}

plan::Plan split_into(plan::Plan plan, const Pieces& pieces) {
  std::vector<plan::Stage>& stages = plan.blocks.front().stages;
  std::vector<plan::Stage> split;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    auto next = stages[i].steps.begin();
    for (const Piece& piece : pieces[i]) {
      split.push_back({.slots_end = stages[i].slots_end, .steps = {next, next + piece.steps}});
      next += piece.steps;
    }
  }
  stages = std::move(split);
  return plan;
}

}  // namespace ingot::runtime
