// Sort and TopK. A block sorts a short row, or selects a few from a long one. Everything else is a radix
// sort.
#include <bit>

#include "base/dtype.h"
#include "cuda/families/ordered.h"
#include "ir/ops/ordered.h"

namespace ingot::cuda {
namespace {

// Rows of elements, and how their keys are made.
struct SortKeys {
  Operand input;  // [rows, length]
  int key_bytes;
  int key_bits;        // Those that can differ.
  std::string source;  // For RadixPass.
  Dim bound;           // For the source Targets.

  const Dim& rows() const { return input.layout.shape[0]; }
  const Dim& length() const { return input.layout.shape[1]; }
  std::string key_type() const { return key_bytes == 4 ? "u32" : "u64"; }

  RankedList add_list(const Emitter& emitter, const Dim& entries) const {
    return {emitter.block.scratch(emitter.condition * entries * (2 * key_bytes)),
            fmt::format("Ranked<{}>", key_type())};
  }
};

// From a list, or else from the elements.
void declare_source(KernelBuilder& kernel, const Emitter& emitter, const SortKeys& keys,
                    const RankedList* list) {
  if (list != nullptr) return kernel.pointer("input", list->type, list->address, KernelBuilder::Use::read);
  kernel.pointer("input", keys.input.dtype, emitter.block.address(keys.input));
}

// To the final positions, or else to a list.
void declare_result(KernelBuilder& kernel, const Emitter& emitter, const Operand* positions,
                    const RankedList& list) {
  kernel.constant("bool", "kIsFinal", positions != nullptr);
  if (positions == nullptr)
    return kernel.pointer("output", list.type, list.address, KernelBuilder::Use::write);
  kernel.pointer("output", DType::i64, emitter.block.address(*positions), KernelBuilder::Use::write);
}

// Writes the first of each row's positions to `positions`. Without those, it gives the sorted list.
RankedList emit_radix_sort(const Emitter& emitter, const SortKeys& keys, const Operand* positions) {
  constexpr int kDigitBits = 8;
  constexpr int kDigits = 1 << kDigitBits;
  constexpr int kEach = 8;
  // Each block reads the counts of all its row's chunks, so only a long row repays many.
  constexpr std::int64_t kFewChunks = 100;
  constexpr std::int64_t kMostChunks = 512;
  constexpr std::int64_t kTilesOfLongChunk = 4;
  const Dim tiles = ceil_div(keys.length(), kEach * kDigits);
  const Dim wanted =
      min(max(floor_div(tiles, kTilesOfLongChunk), kFewChunks), floor_div(kMostChunks, max(keys.rows(), 1)));
  const Dim chunks = max(min(tiles, wanted), 1);
  const plan::Address counts = emitter.block.scratch(emitter.condition * keys.rows() * chunks * kDigits * 4);

  RankedList list;
  for (int shift = 0; shift < keys.key_bits; shift += kDigitBits) {
    const Operand* result = shift + kDigitBits >= keys.key_bits ? positions : nullptr;
    const RankedList next =
        result != nullptr ? RankedList() : keys.add_list(emitter, keys.rows() * keys.length());
    for (const bool moves : {false, true}) {
      KernelBuilder kernel(emitter.target, "radix_sort.cuh");
      kernel.constant("int", "kEach", kEach);
      declare_source(kernel, emitter, keys, shift > 0 ? &list : nullptr);
      kernel.pointer("counts", DType::i32, counts,
                     moves ? KernelBuilder::Use::read : KernelBuilder::Use::write);
      if (moves) declare_result(kernel, emitter, result, next);
      kernel.size("length", keys.length());
      kernel.size("count", result != nullptr ? result->layout.shape[1] : 0);
      kernel.size("chunks", chunks);
      kernel.size("shift", shift);
      kernel.wide_size("chunk_length", ceil_div(tiles, chunks) * (kEach * kDigits));
      kernel.size("bound", keys.bound);
      const std::string entry = fmt::format(
          "RadixPass<{}, Args>::{}", shift > 0 ? "SortedSoFar" : keys.source, moves ? "move" : "count");
      emitter.add_step(moves ? "sort" : "sort: count digits",
                       kernel.finish("radix", entry, {keys.rows() * chunks, kDigits}));
    }
    list = next;
  }
  return list;
}

class Selection {
 public:
  Selection(const SortKeys& keys, const Operand& positions, bool descending)
      : keys_(keys), positions_(positions), count_(positions.layout.shape[1]), descending_(descending) {
    // The fewer its threads, the faster a block sorts. It holds at most 32 KiB of entries.
    constexpr int kEnoughThreads = 256;
    const int most_threads = 4096 / keys.key_bytes;
    for (threads_ = kFewestThreads; threads_ < most_threads; threads_ *= 2) {
      const Dim is_short =
          threads_ >= kEnoughThreads ? 1 : is_at_most(keys.length(), kElementsPerThread * threads_);
      if (provably(is_short * is_at_most(3 * count_, 2 * threads_)) ||
          provably(is_at_most(keys.length(), 2 * threads_)))
        break;
    }
  }

  Dim fits() const {
    return either(is_at_most(count_, threads_), is_at_most(keys_.length(), kCapacityPerThread * threads_));
  }

  void emit(const Emitter& emitter) const {
    constexpr std::int64_t kMostChunks = 64;
    constexpr std::int64_t kThreadsPerProcessor = 2048;
    const Dim idle =
        floor_div(kThreadsPerProcessor / threads_ * emitter.target.processors, max(keys_.rows(), 1));
    const Dim chunks =
        max(min(floor_div(keys_.length(), kElementsPerThread * threads_), min(idle, kMostChunks)), 1);
    const Dim is_split = is_less(1, chunks);
    if (is_split != 1) add_step(emitter.only_if(1 - is_split), nullptr, keys_.length(), 1, nullptr);
    if (is_split == 0) return;
    const Emitter in_two = emitter.only_if(is_split);
    const RankedList chosen = keys_.add_list(in_two, keys_.rows() * chunks * count_);
    add_step(in_two, nullptr, keys_.length(), chunks, &chosen);
    add_step(in_two, &chosen, chunks * count_, 1, nullptr);
  }

 private:
  static constexpr int kFewestThreads = 32;
  static constexpr int kCapacityPerThread = 4;
  static constexpr int kElementsPerThread = 12;

  void add_step(const Emitter& emitter, const RankedList* from, const Dim& length, const Dim& chunks,
                const RankedList* to) const {
    KernelBuilder kernel(emitter.target, "select.cuh");
    kernel.constant("int", "kCapacityPerThread", kCapacityPerThread);
    // Where there are registers for it, a chunk takes one round of loads.
    const bool is_long = length.typical() > kCapacityPerThread * threads_ * chunks.typical();
    kernel.constant("int", "kEach", is_long && threads_ * keys_.key_bytes <= 1024 ? 16 : kCapacityPerThread);
    kernel.constant("bool", "kDescending", descending_);
    kernel.constant("bool", "kReadsChosen", from != nullptr);
    declare_source(kernel, emitter, keys_, from);
    declare_result(kernel, emitter, to != nullptr ? nullptr : &positions_,
                   to != nullptr ? *to : RankedList());
    kernel.size("length", length);
    kernel.size("count", count_);
    kernel.size("chunks", chunks);
    kernel.size("chunk_length", ceil_div(length, chunks));
    emitter.add_step(
        to != nullptr ? "select: in chunks" : "select",
        kernel.finish("a block a chunk", fmt::format("SelectInBlock<{}, Args>::run", keys_.key_type()),
                      {keys_.rows() * chunks, threads_}));
  }

  const SortKeys& keys_;
  const Operand& positions_;
  Dim count_;
  bool descending_;
  int threads_ = 0;
};

template <class Order>
void emit_ranking(const Emitter& emitter, const Task& task) {
  const bool descending = task.as<Order>()->descending;
  const int element_bytes = static_cast<int>(size_of(task.inputs[0].dtype));
  SortKeys keys{task.inputs[0], std::max(element_bytes, 4), 8 * element_bytes};
  keys.source = fmt::format("Elements<{}, {}>", keys.key_type(), descending);
  const Selection selection(keys, task.outputs[0], descending);
  const Dim selects = selection.fits();
  if (selects != 0) selection.emit(emitter.only_if(selects));
  if (selects != 1) emit_radix_sort(emitter.only_if(1 - selects), keys, task.outputs.data());
}

}  // namespace

RankedList emit_sort_of_targets(const Emitter& emitter, const Operand& targets, const Dim& bound) {
  const int bits =
      bound.is_constant() ? static_cast<int>(std::bit_width(static_cast<std::uint64_t>(bound.value()))) : 32;
  SortKeys keys{targets, 4, std::clamp(bits, 1, 32), "Targets<u32>", bound};
  keys.input.layout = *targets.layout.reshaped({1, targets.layout.shape[0]});
  return emit_radix_sort(emitter, keys, nullptr);
}

extern const Family kSortFamily{{}, is_a<Sort>, emit_ranking<Sort>};
extern const Family kTopKFamily{{}, is_a<TopK>, emit_ranking<TopK>};

}  // namespace ingot::cuda
