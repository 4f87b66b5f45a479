// TensorRT's tensor formats. An engine's own tensors are always linear, and a port in another format passes
// through a small engine that rearranges it, as through one of TensorRT's reformat layers.
#pragma once

#include <optional>

#include "common.h"
#include "ingot/tensorrt/engine.h"

namespace ingot::trt {

// Linear if that is allowed. Fails if Ingot has none of them for this shape.
nvinfer1::TensorFormat choose_format(std::uint32_t allowed, const std::string& tensor, const Shape& shape);
void set_format(Port& port, nvinfer1::TensorFormat format);
// With the padding of the port's format.
std::size_t bytes_in_format(const Port& port, const TensorView& linear);

// For one port of one context.
class Reformatter {
 public:
  Reformatter(const Port& port, const std::string& device);

  // Device memory for the linear form of the caller's tensor. It stays where it is while the shape does.
  void* staging_for(const TensorView& formatted, void* stream);
  void unpack(const TensorView& formatted, void* linear, void* stream);
  void pack(const void* linear, const TensorView& formatted, void* stream);

 private:
  const Port& port_;
  Context unpacker_;
  std::optional<Context> packer_;  // For an output.
  Tensor staging_;
};

}  // namespace ingot::trt
