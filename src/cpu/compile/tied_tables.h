// A table that is also a product's weights, as a tied embedding is, is stored once: in the product's panels.
#pragma once

#include <functional>
#include <vector>

#include "cpu/compile/packing.h"

namespace ingot::cpu {

using MatricesOfNode = std::function<std::vector<PackedMatrix>(const Node&)>;

// Exporters often write a tied table twice, once transposed. A matrix that has the elements of a table
// becomes a view of it. `drop_pages` is called after each piece that is compared.
void join_twin_tables(Graph& graph, const MatricesOfNode& stored_by, const std::function<void()>& drop_pages);

// A gather of whole columns of such a matrix reads them from its panels. Needs Maps still unfused.
void gather_from_panels(Graph& graph, const MatricesOfNode& stored_by);

}  // namespace ingot::cpu
