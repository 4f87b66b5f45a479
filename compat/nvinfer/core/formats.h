// TensorRT's tensor formats. An engine's own tensors are always linear, and a port in another format passes
// through a small engine that rearranges it, as through one of TensorRT's reformat layers.
#pragma once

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

  // Device memory for the tensor's linear form.
  void* staging_of(std::size_t bytes, void* stream);
  void unpack(const TensorView& formatted, void* linear, void* stream);
  void pack(const void* linear, const TensorView& formatted, void* stream);

 private:
  const Port& port_;
  Context rearranger_;
  Context allocator_;
  // The last is in use, and twice the one before. The caller's CUDA graphs may still use the others.
  std::vector<Tensor> staging_;
};

}  // namespace ingot::trt
