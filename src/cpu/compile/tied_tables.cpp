#include "cpu/compile/tied_tables.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <unordered_map>

#include "base/dtype.h"
#include "cpu/kernels/product.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "ir/ops/sources.h"
#include "ir/ops/stored.h"
#include "passes/quantize/quantization.h"
#include "passes/rewrite.h"

namespace ingot::cpu {
namespace {

// A column of a panel is slower to read than a row of a table, which a small table does not repay.
constexpr std::int64_t kFewestTiedElements = 1 << 14;

// Where the elements of a tensor lie in the constant that it is a view of. They may have been widened.
struct Whereabouts {
  Value root;
  Layout layout;
};

bool widens(Value value) {
  const auto* map = producer<Map>(value);
  return map != nullptr && map->program.is_copy() && map->dtype() == DType::f32 &&
         is_float(value.node->inputs[0].dtype()) && value.node->inputs[0].shape() == value.shape();
}

std::optional<Whereabouts> whereabouts_of(Value value) {
  const ViewChain chain(value);
  if (!chain.root.is_constant()) return std::nullopt;
  const std::optional<Whereabouts> before = widens(chain.root)
                                                ? whereabouts_of(chain.root.node->inputs[0])
                                                : Whereabouts{chain.root, Layout::dense(chain.root.shape())};
  const std::optional<Layout> layout = before ? chain.apply(before->layout) : std::nullopt;
  return layout ? std::optional(Whereabouts{before->root, *layout}) : std::nullopt;
}

// Of a gather with one index.
std::optional<Whereabouts> table_read_by(const Node& node) {
  if (node.constant || gathered_input(node) != 0 || node.inputs.size() != 2) return std::nullopt;
  const std::vector<Instruction>& code = node.as<Map>()->program.code;
  const bool has_plain_index = code.size() == 2 && code[0].op == ScalarOp::load && code[1].args.size() == 1;
  return has_plain_index ? whereabouts_of(node.inputs[0]) : std::nullopt;
}

struct StoredMatrix {
  PackedMatrix packed;
  Whereabouts place;  // As [depth, columns].
};

std::vector<StoredMatrix> large_matrices(const Graph& graph, const MatricesOfNode& stored_by) {
  std::vector<StoredMatrix> matrices;
  for (const Node* node : graph.nodes()) {
    for (const PackedMatrix& packed : stored_by(*node)) {
      const std::optional<Whereabouts> place = whereabouts_of(packed.constant);
      if (!place || product(packed.constant.shape()).value() < kFewestTiedElements) continue;
      matrices.push_back({packed, {place->root, place->layout.transposed(packed.view.order)}});
    }
  }
  return matrices;
}

bool have_same_bytes(const Array& a, const Array& b, const std::function<void()>& drop_pages) {
  // Matrices that differ nearly always do so at once, so the pieces begin small.
  constexpr std::size_t kLargestPieceBytes = 1 << 20;
  if (a.dtype != b.dtype || a.shape != b.shape) return false;
  const std::int64_t rows = a.shape[0];
  for (std::int64_t row = 0, step = 1; row < rows;) {
    const std::int64_t count = std::min(step, rows - row);
    const Array of_a = a.sliced(0, row, count).dense();
    const Array of_b = b.sliced(0, row, count).dense();
    const bool are_equal = std::memcmp(of_a.data, of_b.data, of_a.bytes()) == 0;
    drop_pages();
    if (!are_equal) return false;
    row += count;
    if (2 * of_a.bytes() <= kLargestPieceBytes) step *= 2;
  }
  return true;
}

// The view of `table` that has the elements of `matrix`, or nothing.
Value as_twin_of(Value matrix, Value table, const std::function<void()>& drop_pages) {
  const auto* weights = producer<Constant>(matrix);
  const auto* entries = producer<Constant>(table);
  if (weights == nullptr || entries == nullptr || matrix.rank() != 2 || table.rank() != 2) return {};
  for (const AxisOrder& order : {AxisOrder{1, 0}, AxisOrder{0, 1}}) {
    if (have_same_bytes(entries->array, weights->array.transposed(order), drop_pages))
      return transpose(table, order);
  }
  return {};
}

// If each index into the table picks a column of the matrix: the axis of the result that runs along it.
std::optional<int> axis_along_column(const Whereabouts& table, const Whereabouts& matrix) {
  const Layout& read = table.layout;
  const Layout& stored = matrix.layout;
  if (table.root != matrix.root || read.offset != stored.offset || read.shape.back() != stored.shape[1] ||
      read.strides.back() != stored.strides[1])
    return std::nullopt;
  std::vector<int> varying;
  for (int axis = 0; axis + 1 < read.rank(); ++axis) {
    if (read.strides[axis] != 0) varying.push_back(axis);
  }
  if (varying.size() != 1) return std::nullopt;
  const int axis = varying.front();
  const bool is_column = read.shape[axis] == stored.shape[0] && read.strides[axis] == stored.strides[0];
  return is_column ? std::optional(axis) : std::nullopt;
}

// `columns` has the result's shape. One out of range finds no panel, or the zeros that pad the last.
Value columns_from_panels(const PackedMatrix& matrix, Value columns, int axis) {
  const Value panels = columns.graph().emit(Stored(), {panels_of(matrix.constant, matrix.view)});
  const int lane_bits = std::countr_zero(std::uint64_t{kPanelWidth});
  const Value panel = binary(ScalarOp::shift_right, columns, scalar_like(columns, lane_bits));
  const Value lane = columns & scalar_like(columns, kPanelWidth - 1);
  if (matrix.view.operands == DType::f32) return gather(panels, {panel, axis, lane}, columns.shape());

  Dims in_words = columns.shape();
  in_words[axis] = panels.dim(-1);
  in_words.insert(in_words.begin() + axis, panels.dim(1));
  return reshape(
      gather(panels, {reshape(panel, in_words), axis, reshape(lane, in_words), axis + 1}, in_words),
      columns.shape());
}

}  // namespace

void join_twin_tables(Graph& graph, const MatricesOfNode& stored_by,
                      const std::function<void()>& drop_pages) {
  Values tables;
  for (const Node* node : graph.nodes()) {
    const std::optional<Whereabouts> table = table_read_by(*node);
    if (table && std::ranges::count(tables, table->root) == 0) tables.push_back(table->root);
  }
  if (tables.empty()) return;

  std::unordered_map<const Node*, Value> views;  // By the matrix that they replace.
  for (const StoredMatrix& matrix : large_matrices(graph, stored_by)) {
    const Value weights = matrix.place.root;
    if (std::ranges::count(tables, weights) > 0) continue;
    for (const Value table : tables) {
      if (views.contains(weights.node)) break;
      if (const Value view = as_twin_of(weights, table, drop_pages)) views[weights.node] = view;
    }
  }
  if (views.empty()) return;
  rewrite(graph, [&](const Node& node, const Values& /*inputs*/) -> Values {
    const auto found = views.find(&node);
    return found == views.end() ? Values() : Values{graph.emit(Twins(), {found->second, node.output()})};
  });
}

void gather_from_panels(Graph& graph, const MatricesOfNode& stored_by) {
  const auto reads_table = [](const Node* node) { return table_read_by(*node).has_value(); };
  if (std::ranges::none_of(graph.nodes(), reads_table)) return;
  const std::vector<StoredMatrix> matrices = large_matrices(graph, stored_by);
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const std::optional<Whereabouts> table = table_read_by(node);
    if (!table) return {};
    for (const StoredMatrix& matrix : matrices) {
      if (const std::optional<int> axis = axis_along_column(*table, matrix.place))
        return {cast(columns_from_panels(matrix.packed, widened(inputs[1]), *axis), node.types[0].dtype)};
    }
    return {};
  });
}

}  // namespace ingot::cpu
