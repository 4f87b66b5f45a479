// The shapes and the contents of inputs.
#pragma once

#include "ingot/convert.h"
#include "ingot/engine.h"
#include "notation/notation.h"
#include "trtexec/flags.h"

namespace ingot::trtexec {

using Tensors = std::map<std::string, Tensor>;

// "1x3x8x8"
std::string dimensions_of(const Shape& shape);
bool holds_floats(DType dtype);

// A flag's shapes. Each name must fit an input.
notation::Named<Shape> shapes_for(const std::string& list, const std::vector<TensorInfo>& inputs);
// Whether a "shape" gives the elements of an input, as it does for one that holds sizes.
bool gives_elements(const Shape& given, const TensorInfo& input);
// Where an engine's metadata keeps them.
std::string elements_key(const std::string& input);
// Where it notes that an input takes its channels last.
std::string layout_key(const std::string& input);
Shape channels_last(Shape shape);

// From --loadInputs, or else seeded and random. `inputs` have the shapes to use as their typical ones.
Tensors make_inputs(const std::vector<TensorInfo>& inputs, const Flags& flags,
                    const std::map<std::string, std::string>& metadata);
// The same at the shapes that the flags ask to run at.
Tensors inputs_for_run(const Engine& engine, const Flags& flags);

std::map<std::string, TensorView> views_of(const Tensors& tensors);

}  // namespace ingot::trtexec
