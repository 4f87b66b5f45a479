#include "cpu/run/interpreter.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "cpu/kernels/copy.h"
#include "cpu/kernels/gather.h"
#include "cpu/run/float_mode.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// These underflow on the way for ordinary arguments, which would be slow, and changes nothing that matters.
bool has_vanishing_tail(const Bytecode& code) {
  return code.operation >= Operation::erf && code.operation <= Operation::gelu_tanh && code.lane == Lane::f32;
}

Tile constant_tile(const void* value) { return tile_of(value, 0, 0); }

Tile dense_tile(std::byte* data, TileSize extent) {
  return {data, extent.rows > 1 ? extent.columns : 0, extent.columns > 1 ? 1 : 0};
}

Tile tile_at(const Cursor& cursor, int element_bytes) {
  return {cursor.base + cursor.offset * element_bytes, cursor.row_stride, cursor.column_stride};
}

// Widens `extent` to the axes along which `view` varies.
template <class View>
TileSize widened(TileSize extent, const View& view, TileSize size) {
  return {view.row_stride != 0 ? size.rows : extent.rows,
          view.column_stride != 0 ? size.columns : extent.columns};
}

template <class View>
TileSize extent_of(const View& view, TileSize size) {
  return widened({1, 1}, view, size);
}

// The extent as one long row, if each of the tiles allows it.
[[gnu::always_inline]] inline TileSize flatten(std::span<Tile> arguments, Tile& result, TileSize extent) {
  if (extent.rows == 1) return extent;
  if (extent.columns == 1) {
    const auto is_packed = [](const Tile& tile) { return tile.row_stride == 0 || tile.row_stride == 1; };
    if (!is_packed(result) || !std::all_of(arguments.begin(), arguments.end(), is_packed)) return extent;
    for (Tile& tile : arguments) tile.column_stride = tile.row_stride;
    result.column_stride = result.row_stride;
  } else {
    const auto is_packed = [&](const Tile& tile) {
      return tile.row_stride == tile.column_stride * extent.columns;
    };
    if (!is_packed(result) || !std::all_of(arguments.begin(), arguments.end(), is_packed)) return extent;
  }
  return {1, extent.rows * extent.columns};
}

template <class T>
void count_up(const Cursor& iota, const Tile& result, TileSize extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    T* target = result.row<T>(row);
    const int64_t first = iota.offset + row * iota.row_stride;
    for (int64_t i = 0; i < extent.columns; ++i) target[i] = static_cast<T>(first + i * iota.column_stride);
  }
}

template <class Index>
void add_offsets(const Tile& indices, int64_t size, int64_t stride, const Tile& offsets, TileSize extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const Index* source = indices.row<Index>(row);
    auto* target = offsets.row<int64_t>(row);
    for (int64_t i = 0; i < extent.columns; ++i) {
      const int64_t index = source[i * indices.column_stride];
      const bool is_inside = index >= 0 && index < size && target[i] != kNowhere;
      target[i] = is_inside ? target[i] + index * stride : kNowhere;
    }
  }
}

struct RangeCheck {
  Tile values;
  Tile first;  // These two are single numbers.
  Tile end;
  std::uint64_t number;
  plan::Status::Fault* fault;

  // Of several threads, the first reports.
  void report(int64_t value, int64_t bound) const {
    std::uint64_t none = 0;
    const auto word = static_cast<std::uint64_t>(std::max<int64_t>(bound, 0))
                          << plan::Status::Fault::kNumberBits |
                      (number + 1);
    if (std::atomic_ref(fault->number_and_bound).compare_exchange_strong(none, word)) fault->value = value;
  }
};

template <class T>
void check_range(const RangeCheck& check, TileSize extent) {
  const T first = *check.first.row<T>(0);
  const T end = *check.end.row<T>(0);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const T* values = check.values.row<T>(row);
    if (!any_outside(values, extent.columns, first, end)) continue;
    return check.report(*std::find_if(values, values + extent.columns,
                                      [&](T value) { return value < first || value >= end; }),
                        end);
  }
}

template <class T>
void gather_elements(const Cursor& source, const Tile& offsets, const Tile& result, TileSize extent) {
  const T* elements = reinterpret_cast<const T*>(source.base);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const int64_t* row_offsets = offsets.row<int64_t>(row);
    T* target = result.row<T>(row);
    const int64_t first = source.offset + row * source.row_stride;
    if (offsets.column_stride == 0 && *row_offsets == kNowhere) {
      std::fill_n(target, extent.columns, T{0});
    } else if (offsets.column_stride == 0 && source.column_stride == 1 && elements != nullptr) {
      std::memcpy(target, elements + first + *row_offsets, extent.columns * sizeof(T));
    } else {
      for (int64_t i = 0; i < extent.columns; ++i) {
        const int64_t offset = row_offsets[i * offsets.column_stride];
        if (offset == kNowhere) {
          target[i] = 0;
          continue;
        }
        const int64_t position = first + i * source.column_stride + offset;
        target[i] = elements != nullptr ? elements[position] : static_cast<T>(position);
      }
    }
  }
}

}  // namespace

Interpreter::Interpreter(const Call& call, const BytecodeProgram& program, std::span<const Cursor> cursors,
                         int64_t tile_elements, Scratch& scratch)
    : call_(call),
      loops_(best_loops()),
      code_(call[program.code]),
      cursors_(cursors),
      // The odd lines keep registers from sharing their sets in the cache.
      register_bytes_(round_up(tile_elements * 8, 128) + 5 * int64_t{64}),
      registers_(scratch.take<std::byte>((program.registers + 1) * register_bytes_)),
      spare_register_(register_at(program.registers)),
      values_(scratch.take<Tile>(program.code.count)) {
  for (std::size_t i = 0; i < code_.size(); ++i) {
    if (code_[i].action == Action::literal) values_[i] = constant_tile(&code_[i].bits);
    if (code_[i].action == Action::size) {
      auto* size = scratch.take<int64_t>(1);
      *size = call[SizeRef{code_[i].operand}];
      values_[i] = constant_tile(size);
    }
  }
}

void Interpreter::reduce_along(bool rows, bool columns) {
  reduces_rows_ = rows;
  reduces_columns_ = columns;
}

TileSize Interpreter::reduced(TileSize size) const {
  return {reduces_rows_ ? 1 : size.rows, reduces_columns_ ? 1 : size.columns};
}

void Interpreter::start_reductions(Pass pass, TileSize size) {
  const TileSize extent = reduced(size);
  for (const int i : call_[pass]) {
    const Bytecode& code = code_[i];
    if (code.action != Action::reduce) continue;
    values_[i] = dense_tile(register_at(code.result_register), extent);
    copy_tile(constant_tile(&code.bits), values_[i], extent.rows, extent.columns, code.element_bytes);
  }
}

void Interpreter::bank_reductions(Pass pass, TileSize size, bool is_first, bool is_last) {
  const TileSize extent = reduced(size);
  const int64_t count = extent.rows * extent.columns;
  for (const int i : call_[pass]) {
    const Bytecode& code = code_[i];
    if (code.action != Action::reduce) continue;
    const Tile recent{register_at(code.result_register), 0, 1};
    const Tile banked{register_at(code.bank_register), 0, 1};
    if (is_first) {
      copy_tile(recent, banked, 1, count, code.element_bytes);
    } else {
      loops_.get(code.operation, code.lane)({{recent}, banked, 1, count, code.small_float});
    }
    copy_tile(is_last ? banked : constant_tile(&code.bits), recent, 1, count, code.element_bytes);
  }
}

std::int64_t Interpreter::saved_bytes(const BytecodeProgram& program, TileSize reduced_size) {
  return program.code.count * reduced_size.rows * reduced_size.columns * 8;
}

void Interpreter::save_reductions(Pass pass, TileSize size, std::byte* saved) const {
  const int64_t count = reduced(size).rows * reduced(size).columns;
  for (const int i : call_[pass]) {
    if (code_[i].action != Action::reduce) continue;
    std::memcpy(saved + i * count * 8, values_[i].data, count * code_[i].element_bytes);
  }
}

void Interpreter::add_saved_reductions(Pass pass, TileSize size, const std::byte* saved) {
  const int64_t count = reduced(size).rows * reduced(size).columns;
  for (const int i : call_[pass]) {
    const Bytecode& code = code_[i];
    if (code.action != Action::reduce) continue;
    const LoopCall loop{
        {tile_of(saved + i * count * 8, 0)}, tile_of(values_[i].data, 0), 1, count, code.small_float};
    loops_.get(code.operation, code.lane)(loop);
  }
}

void Interpreter::run(Pass pass, TileSize size) {
  for (const int i : call_[pass]) {
    const Bytecode& code = code_[i];
    switch (code.action) {
      case Action::load: values_[i] = load(code, size); break;
      case Action::gather: values_[i] = gather(code, size); break;
      case Action::compute: values_[i] = compute(code, size); break;
      case Action::chain: values_[i] = chain(code, size); break;
      case Action::check: values_[i] = check(code, size); break;
      case Action::reduce: reduce(code, values_[i], size); break;
      case Action::store: store(code, size); break;
      case Action::literal:
      case Action::size: break;
    }
  }
}

[[gnu::always_inline]] inline Tile Interpreter::place_for(const Bytecode& code, TileSize extent,
                                                          TileSize size) const {
  if (code.is_stored) {
    const Cursor& output = cursors_.back();
    const TileSize wanted = extent_of(output, size);
    if (wanted.rows == extent.rows && wanted.columns == extent.columns && output.column_stride == 1) {
      return tile_at(output, code.element_bytes);
    }
  }
  return dense_tile(register_at(code.result_register), extent);
}

[[gnu::always_inline]] inline Tile Interpreter::load(const Bytecode& code, TileSize size) const {
  const Cursor& source = cursors_[code.operand];
  if (source.base != nullptr && (source.column_stride == 0 || source.column_stride == 1)) {
    return tile_at(source, code.element_bytes);
  }
  const TileSize extent = extent_of(source, size);
  const Tile result = place_for(code, extent, size);
  if (source.base != nullptr) {
    copy_tile(tile_at(source, code.element_bytes), result, extent.rows, extent.columns, code.element_bytes);
  } else if (code.element_bytes == 4) {
    count_up<std::int32_t>(source, result, extent);
  } else {
    count_up<int64_t>(source, result, extent);
  }
  return result;
}

Tile Interpreter::gather_offsets(const Bytecode& code, TileSize size, bool of_rows_alone) const {
  const auto counts = [&](const GatherIndex& index) {
    return !of_rows_alone || values_[index.value].column_stride == 0;
  };
  TileSize extent{1, 1};
  for (const GatherIndex& index : call_[code.indices]) {
    if (counts(index)) extent = widened(extent, values_[index.value], size);
  }
  const Tile offsets = dense_tile(spare_register_, extent);
  std::fill_n(offsets.row<int64_t>(0), extent.rows * extent.columns, 0);
  for (const GatherIndex& index : call_[code.indices]) {
    const auto add = code_[index.value].element_bytes == 4 ? add_offsets<std::int32_t> : add_offsets<int64_t>;
    if (counts(index)) add(values_[index.value], call_[index.size], call_[index.stride], offsets, extent);
  }
  return offsets;
}

std::optional<Tile> Interpreter::gather_by_vectors(const Bytecode& code, TileSize size) const {
  constexpr std::size_t kMostIndices = 4;
  constexpr int64_t kFarthest = INT32_MAX / 2;
  const Cursor& source = cursors_[code.operand];
  if (code.element_bytes != 4 || source.base == nullptr || size.columns == 1) return std::nullopt;

  std::array<ColumnIndex, kMostIndices>
      indices;  // NOLINT(cppcoreguidelines-pro-type-member-init): see compute.
  std::size_t count = 0;
  int64_t reach = std::abs(source.column_stride) * size.columns;
  TileSize extent = extent_of(source, size);
  for (const GatherIndex& index : call_[code.indices]) {
    const Tile& values = values_[index.value];
    extent = widened(extent, values, size);
    if (values.column_stride == 0) continue;
    reach += call_[index.size] * std::max<int64_t>(std::abs(call_[index.stride]), 1);
    if (count == kMostIndices || reach > kFarthest) return std::nullopt;
    indices[count++] = {values, code_[index.value].element_bytes == 8,
                        static_cast<std::int32_t>(call_[index.size]),
                        static_cast<std::int32_t>(call_[index.stride])};
  }
  if (count == 0) return std::nullopt;
  const Tile result = place_for(code, extent, size);
  gather_words({tile_at(source, 4),
                gather_offsets(code, size, true),
                {indices.data(), count},
                result,
                extent.rows,
                extent.columns});
  return result;
}

Tile Interpreter::gather(const Bytecode& code, TileSize size) const {
  if (const std::optional<Tile> gathered = gather_by_vectors(code, size)) return *gathered;
  Cursor source = cursors_[code.operand];
  const Tile offsets = gather_offsets(code, size, false);
  const int64_t first_offset = *offsets.row<int64_t>(0);
  const bool is_one_place = offsets.row_stride == 0 && offsets.column_stride == 0 && first_offset != kNowhere;
  if (is_one_place && source.base != nullptr && source.column_stride == 1) {
    source.offset += first_offset;
    return tile_at(source, code.element_bytes);
  }

  const TileSize extent = widened(extent_of(source, size), offsets, size);
  const Tile result = place_for(code, extent, size);
  switch (code.element_bytes) {
    case 1: gather_elements<std::uint8_t>(source, offsets, result, extent); break;
    case 2: gather_elements<std::uint16_t>(source, offsets, result, extent); break;
    case 4: gather_elements<std::uint32_t>(source, offsets, result, extent); break;
    default: gather_elements<std::uint64_t>(source, offsets, result, extent); break;
  }
  return result;
}

[[gnu::always_inline]] inline Tile Interpreter::compute(const Bytecode& code, TileSize size) const {
  LoopCall
      loop;  // NOLINT(cppcoreguidelines-pro-type-member-init): clearing it would cost a small tile dearly.
  TileSize extent{1, 1};
  for (int i = 0; i < code.argument_count; ++i) {
    // Field by field: a wider load could not take its data from the stores that just wrote them.
    const Tile& argument = values_[code.arguments[i]];
    loop.arguments[i] = {argument.data, argument.row_stride, argument.column_stride};
    extent = widened(extent, argument, size);
  }
  const Tile result = place_for(code, extent, size);
  loop.result = result;
  extent = flatten({loop.arguments.data(), code.argument_count}, loop.result, extent);
  loop.rows = extent.rows;
  loop.columns = extent.columns;
  loop.small_float = code.small_float;
  if (has_vanishing_tail(code)) {
    const KernelFloatMode mode(Subnormals::flushed);
    loops_.get(code.operation, code.lane)(loop);
  } else {
    loops_.get(code.operation, code.lane)(loop);
  }
  return result;
}

Tile Interpreter::chain(const Bytecode& code, TileSize size) const {
  std::array<Tile, kMostChainArguments> tiles;  // NOLINT(cppcoreguidelines-pro-type-member-init): as above.
  std::size_t count = 0;
  TileSize extent{1, 1};
  for (const int i : call_[code.link_arguments]) {
    const Tile& argument = values_[i];
    tiles[count++] = {argument.data, argument.row_stride, argument.column_stride};
    extent = widened(extent, argument, size);
  }
  const Tile result = place_for(code, extent, size);
  tiles[count] = result;
  extent = flatten({tiles.data(), count}, tiles[count], extent);
  run_chain({call_[code.links], tiles.data(), extent.rows, extent.columns});
  return result;
}

Tile Interpreter::check(const Bytecode& code, TileSize size) const {
  const Tile& values = values_[code.arguments[0]];
  const TileSize extent = extent_of(values, size);
  // The register of its argument may be given to the next instruction, but an operand's memory stays.
  const Bytecode& source = code_[code.arguments[0]];
  const bool is_operand = source.action == Action::load && values.data != register_at(source.result_register);
  const Tile result = is_operand ? values : place_for(code, extent, size);
  if (!is_operand) copy_tile(values, result, extent.rows, extent.columns, code.element_bytes);
  Tile copied = result;
  const TileSize flat = flatten({}, copied, extent);
  const auto check = code.element_bytes == 4 ? check_range<std::int32_t> : check_range<int64_t>;
  check({copied, values_[code.arguments[1]], values_[code.arguments[2]], code.bits,
         call_.pointer<plan::Status::Fault>(AddressRef{code.operand})},
        flat);
  return result;
}

void Interpreter::reduce(const Bytecode& code, const Tile& total, TileSize size) const {
  Tile addends = values_[code.arguments[0]];
  if (addends.column_stride == 0 && size.columns > 1) {
    const Tile spread = dense_tile(spare_register_, size);
    copy_tile(addends, spread, size.rows, size.columns, code.element_bytes);
    addends = spread;
  }
  loops_.get(code.operation, code.lane)({{addends}, total, size.rows, size.columns, code.small_float});
}

void Interpreter::store(const Bytecode& code, TileSize size) const {
  const Tile value = values_[code.arguments[0]];
  const Tile output = tile_at(cursors_.back(), code.element_bytes);
  if (value.data == output.data) return;
  const TileSize extent = extent_of(output, size);
  copy_tile(value, output, extent.rows, extent.columns, code.element_bytes);
}

}  // namespace ingot::cpu
