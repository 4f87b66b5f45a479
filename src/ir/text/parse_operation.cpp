#include "ir/text/parse_operation.h"

#include <algorithm>
#include <map>

#include "ir/ops/attention.h"
#include "ir/ops/blend.h"
#include "ir/ops/chain.h"
#include "ir/ops/composites.h"
#include "ir/ops/fourier.h"
#include "ir/ops/group_moments.h"
#include "ir/ops/in_place.h"
#include "ir/ops/map.h"
#include "ir/ops/ordered.h"
#include "ir/ops/products.h"
#include "ir/ops/quantized.h"
#include "ir/ops/recurrence.h"
#include "ir/ops/separable.h"
#include "ir/ops/sources.h"
#include "ir/ops/views.h"
#include "ir/ops/weight_codes.h"
#include "ir/text/parse_program.h"

namespace ingot {
namespace {

using OpPointer = std::shared_ptr<const Op>;

template <class T>
OpPointer share(T op) {
  return std::make_shared<const T>(std::move(op));
}

// One of the words, which stand in the order of the enumeration.
template <class Enum>
Enum read_choice(TextReader& text, std::initializer_list<std::string_view> words) {
  const auto* found = std::ranges::find(words, text.word());
  if (found == words.end()) text.fail_to_find(join(words, " or "));
  return static_cast<Enum>(found - words.begin());
}

bool read_is_descending(TextReader& text) { return read_choice<bool>(text, {"ascending", "descending"}); }

Window read_window(TextReader& text) {
  return {text.field("size").sizes(), text.field("stride").sizes(), text.field("dilation").sizes(),
          text.field("pads").dims(), text.dims()};
}

OpPointer read_conv(TextReader& text) {
  Conv conv{read_window(text), text.field("groups").integer()};
  if (text.takes("fill=")) conv.fill = text.integer();
  conv.has_padded_filters = text.takes("padded_filters");
  return share(conv);
}

OpPointer read_separable(TextReader& text) {
  const Window window = read_window(text);
  text.expect("between");
  return share(Separable(window, read_region(text)));
}

OpPointer read_attention(TextReader& text) {
  Attention attention(text.field("scale").real());
  if (text.takes("zero_without_keys")) attention.zero_rows = Attention::ZeroRows::without_keys;
  if (text.takes("zero_undefined")) attention.zero_rows = Attention::ZeroRows::all_undefined;
  attention.has_visibility = text.takes("visibility");
  if (text.takes("codes=")) attention.codes = {text.dtype(), text.field("zero").small_integer()};
  if (text.takes("scores=")) attention.scores = read_program(text);
  if (text.takes("mask=")) attention.mask = read_program(text);
  return share(attention);
}

OpPointer read_slice(TextReader& text) {
  return share(Slice{text.field("axis").small_integer(), text.field("start").dim(), text.field("size").dim(),
                     text.field("step").dim()});
}

OpPointer read_dequantize(TextReader& text) {
  if (!text.takes("block=")) return share(Dequantize());
  const std::int64_t size = text.integer();
  return share(Dequantize(
      {text.field("axis").small_integer(), size, text.takes("nibbles"), text.takes("rounds_input")}));
}

OpPointer read_recurrence(TextReader& text) {
  return share(Recurrence{read_choice<Recurrence::Cell>(text, {"lstm", "gru"}),
                          read_choice<Recurrence::Direction>(text, {"forward", "backward", "both"})});
}

OpPointer read_suppress(TextReader& text) {
  Suppress suppress;
  suppress.most = text.field("most").dim();
  suppress.background = text.field("background").integer();
  suppress.across_classes = text.takes("across classes");
  return share(suppress);
}

Fused read_link(TextReader& text) {
  const OpPointer anchor = text.word() == "conv" ? read_conv(text) : share(MatMul());
  text.expect("then");
  return {anchor, 2, read_region(text)};
}

OpPointer read_chain(TextReader& text) {
  const std::int64_t kept_step = text.field("kept_step").integer();
  const Fused first = read_link(text);
  text.expect("into");
  return share(Chain(first, read_link(text), kept_step));
}

// Braces, since they evaluate their arguments in order.
const std::map<std::string_view, OpPointer (*)(TextReader&)> kReaders{
    {"at_run_time", [](TextReader&) { return share(AtRunTime()); }},
    {"attention", read_attention},
    {"blend", [](TextReader& text) { return share(Blend(text.dims())); }},
    {"broadcast", [](TextReader& text) { return share(Broadcast(text.dims())); }},
    {"chain", read_chain},
    {"concat", [](TextReader& text) { return share(Concat(text.field("axis").small_integer())); }},
    {"conv", read_conv},
    {"dequantize", read_dequantize},
    {"dims", [](TextReader& text) { return share(DimTensor{text.dtype(), text.sizes(), text.dims()}); }},
    {"fourier", [](TextReader& text) { return share(Fourier(text.integer())); }},
    {"group_moments",
     [](TextReader& text) {
       return share(GroupMoments{text.field("groups").integer(), text.field("epsilon").real()});
     }},
    {"iota",
     [](TextReader& text) {
       const DType dtype = text.dtype();
       return share(Iota(text.dim(), dtype));
     }},
    {"map", [](TextReader& text) { return share(Map{text.dims(), read_region(text)}); }},
    {"matmul", [](TextReader&) { return share(MatMul()); }},
    {"offset_codes", [](TextReader& text) { return share(OffsetCodes{text.small_integer(), text.dtype()}); }},
    {"pack_nibbles", [](TextReader&) { return share(Nibbles(true)); }},
    {"packed_matmul",
     [](TextReader& text) {
       return share(PackedMatMul{text.field("bits").small_integer(), text.field("block").integer(),
                                 text.takes("rounds_input")});
     }},
    {"pool",
     [](TextReader& text) {
       return share(Pool{read_choice<Pool::Kind>(text, {"max", "sum"}), read_window(text)});
     }},
    {"quantize", [](TextReader& text) { return share(Quantize{text.dtype(), text.takes("exact")}); }},
    {"recurrence", read_recurrence},
    {"reshape", [](TextReader& text) { return share(Reshape(text.dims())); }},
    {"round_weights", [](TextReader& text) { return share(RoundWeights(text.dtype())); }},
    {"scale_weights", [](TextReader&) { return share(ScaleWeights()); }},
    {"scan", [](TextReader& text) { return share(Scan(read_scalar_op(text))); }},
    {"scatter",
     [](TextReader& text) {
       return share(text.takes("replace") ? Scatter(std::nullopt) : Scatter(read_scalar_op(text)));
     }},
    {"seed", [](TextReader&) { return share(Seed()); }},
    {"separable", read_separable},
    {"slice", read_slice},
    {"softmax", [](TextReader& text) { return share(Softmax(text.field("axis").small_integer())); }},
    {"sort", [](TextReader& text) { return share(Sort(read_is_descending(text))); }},
    {"sum_codes", [](TextReader&) { return share(SumCodes()); }},
    {"suppress", read_suppress},
    {"top_k", [](TextReader& text) { return share(TopK{text.dim(), read_is_descending(text)}); }},
    {"transpose", [](TextReader& text) { return share(Transpose(text.axes())); }},
    {"true_positions", [](TextReader& text) { return share(TruePositions(text.dim())); }},
    {"unpack_nibbles", [](TextReader&) { return share(Nibbles(false)); }},
    {"update", [](TextReader& text) { return share(Update(text.takes("wraps"))); }},
};

}  // namespace

OpPointer read_operation(TextReader& text, std::string_view name, int operands) {
  const auto reader = kReaders.find(name);
  if (reader == kReaders.end())
    text.fail_to_find(fmt::format("an operation that has a text form, not {},", name));
  OpPointer op = reader->second(text);
  if (!text.takes("then")) return op;

  const Region epilogue = read_region(text);
  Fused fused(op, operands - epilogue.program.input_count(), epilogue);
  fused.rounds_operands = text.takes("rounds_operands");
  fused.pairs_columns = text.takes("pairs_columns");
  if (text.takes("part_columns=")) fused.part_columns = text.small_integer();
  if (text.takes("after")) {
    fused.prologue = read_region(text);
    fused.anchor_inputs -= fused.prologue->program.input_count();
  }
  return share(fused);
}

}  // namespace ingot
