#include "base/candidate_box.h"
#include "cuda/families/family.h"
#include "ir/ops/ordered.h"

namespace ingot::cuda {
namespace {

// The positions of each image's candidates, in any order, and how many there are.
struct CandidateLists {
  Operand positions;
  Operand counts;
};

CandidateLists emit_candidate_lists(const Emitter& emitter, const Task& task) {
  const Operand& scores = task.inputs[0];
  constexpr int kListingThreads = 256;
  constexpr int kEach = 8;
  const Dims& shape = scores.layout.shape;
  const CandidateLists lists = {emitter.block.scratch_tensor(DType::i32, shape),
                                emitter.block.scratch_tensor(DType::i32, {shape[0], 1})};
  emit_region(emitter, Map(lists.counts.layout.shape, {{Instruction::literal(DType::i32, 0)}}, DType::i32),
              {}, {&lists.counts, 1});

  const Dim blocks_per_image = ceil_div(shape[1] * shape[2], std::int64_t{kEach} * kListingThreads);
  KernelBuilder kernel(emitter.target, "suppress.cuh");
  kernel.constant("int", "kEach", kEach);
  kernel.pointer("thresholds", DType::f32, emitter.block.address(task.inputs[2]));
  kernel.pointer("scores", DType::f32, emitter.block.address(scores));
  kernel.pointer("positions", DType::i32, emitter.block.address(lists.positions), KernelBuilder::Use::write);
  kernel.pointer("counts", DType::i32, emitter.block.address(lists.counts), KernelBuilder::Use::update);
  kernel.size("length", shape[1] * shape[2]);
  kernel.size("classes", shape[2]);
  kernel.size("blocks_per_image", blocks_per_image);
  kernel.wide_size("background", task.as<Suppress>()->background);
  emitter.only_if(is_less(0, blocks_per_image))
      .add_step("suppress: list candidates", kernel.finish("atomic append", "ListCandidates<Args>::run",
                                                           {shape[0] * blocks_per_image, kListingThreads}));
  return lists;
}

void emit_suppress(const Emitter& emitter, const Task& task) {
  const Suppress& suppress = *task.as<Suppress>();
  const Dims& shape = task.inputs[0].layout.shape;
  const CandidateLists lists = emit_candidate_lists(emitter, task);
  const Operand kept =
      emitter.block.scratch_tensor(DType::u8, {shape[0], suppress.most, std::int64_t{sizeof(CandidateBox)}});

  KernelBuilder kernel(emitter.target, "suppress.cuh");
  kernel.define(fmt::format("static_assert(sizeof(CandidateBox) == {});\n", sizeof(CandidateBox)));
  kernel.pointer("thresholds", DType::f32, emitter.block.address(task.inputs[2]));
  kernel.constant("bool", "kAcrossClasses", suppress.across_classes);
  kernel.pointer("scores", DType::f32, emitter.block.address(task.inputs[0]));
  kernel.pointer("corners", DType::f32, emitter.block.address(task.inputs[1]));
  kernel.pointer("positions", DType::i32, emitter.block.address(lists.positions));
  kernel.pointer("counts", DType::i32, emitter.block.address(lists.counts));
  kernel.pointer("kept", "CandidateBox", emitter.block.address(kept), KernelBuilder::Use::update);
  kernel.pointer("output", DType::i64, emitter.block.address(task.outputs[0]), KernelBuilder::Use::write);
  kernel.size("length", shape[1] * shape[2]);
  kernel.size("images_per_boxes", floor_div(shape[0], task.inputs[1].layout.shape[0]));
  kernel.size("boxes", shape[1]);
  kernel.size("classes", shape[2]);
  kernel.size("box_classes", task.inputs[1].layout.shape[2]);
  kernel.size("most", suppress.most);
  emitter.add_step("suppress",
                   kernel.finish("a block an image", "SuppressCandidates<Args>::run", {shape[0], 1024}));
}

}  // namespace

extern const Family kSuppressFamily{{}, is_a<Suppress>, emit_suppress};

}  // namespace ingot::cuda
