// Which requests run together, and how their tensors join and part.
#pragma once

#include <span>
#include <vector>

#include "request.h"

namespace ingot::triton {

using Batch = std::span<Request* const>;

// The requests in batches whose shapes differ only in their rows, or where there is a pad value.
std::vector<std::vector<Request*>> form_batches(std::vector<Request*> requests, const Signature& signature,
                                                Place home);

// Of one input of all the requests: their rows in turn, and the largest size along each other axis.
Shape joined_shape(Batch batch, std::size_t input);
bool needs_padding(Batch batch, std::size_t input);
Buffer joined_input(Batch batch, std::size_t input, const Port& port, const Mover& mover);

// A request's part of a padded output on the host: `shape` elements, from that row on.
Buffer unpadded(const Buffer& whole, const Shape& whole_shape, std::int64_t first_row, const Shape& shape,
                DType dtype, const Mover& mover);

}  // namespace ingot::triton
