#pragma once

#include <string>
#include <vector>

#include "cuda/run/launch_format.h"
#include "cuda/target.h"
#include "lower/block_builder.h"

namespace ingot::cuda {

// One way to run a step: its source, not yet compiled, and its launch.
struct Kernel {
  std::string source;
  LaunchSpec launch;
};

// Axes run from the innermost, whose stride is one element.
struct TensorMapSpec {
  plan::Address base;
  Dims sizes;
  Dims strides;  // In elements, for all axes but the first.
  std::vector<int> box;
  // For im2col: the bounds of where the first tap may lie, and the convolution's strides.
  Dims lower_corner;
  Dims upper_corner;
  std::vector<int> steps;
  TensorMapHeader::Element element = TensorMapHeader::Element::two_bytes;
};

struct Geometry {
  Dim blocks;
  int threads = 0;
  int shared_bytes = 0;
  int cluster = 1;
  int blocks_per_processor = 1;  // At the least; it bounds the registers.
  bool prefers_cache = false;
};

// Builds the struct `Args` that a kernel takes together with the launch that fills it, so the two agree.
class KernelBuilder {
 public:
  enum class Use { read, write, update };

  KernelBuilder(const Target& target, std::string_view header);

  void include(std::string_view header);
  // Includes what defines it, and gives its name.
  std::string type(DType type);
  void define(std::string_view code) { definitions_ += code; }

  // For the peak that a profile compares the kernel with.
  void use_tensor_cores(DType operands) { tensor_core_bytes_ = size_of(operands); }

  // Members of Args. A pointer may be asked for again.
  void map(std::string name, TensorMapSpec spec, Use use = Use::read);
  void pointer(std::string name, DType type, plan::Address address, Use use = Use::read);
  void pointer(std::string name, std::string_view type, plan::Address address, Use use);
  void size(std::string name, const Dim& value);       // An int; a run fails if it does not fit.
  void wide_size(std::string name, const Dim& value);  // An i64.
  template <class T>
  void constant(std::string_view type, std::string_view name, const T& value) {
    constants_ += fmt::format("  static constexpr {} {} = {};\n", type, name, value);
  }
  // An expression for a size: a literal if it is constant, and otherwise a new or existing member.
  std::string expression(const Dim& value, bool wide);
  // A new member even for a constant, so that kernels that differ only in it share their code.
  std::string variable(const Dim& value);

  // `entry` is the function that takes Args; `label` describes the kernel to people.
  Kernel finish(std::string label, std::string_view entry, const Geometry& geometry) const;

 private:
  template <class T>
  struct Member {
    std::string declaration;
    T value;
    Use use = Use::read;
  };

  std::string source(std::string_view entry, const Geometry& geometry) const;

  const Target* target_;
  std::size_t tensor_core_bytes_ = 0;
  std::string includes_;
  std::string constants_;
  std::string definitions_;
  std::vector<Member<TensorMapSpec>> maps_;
  std::vector<Member<plan::Address>> pointers_;
  std::vector<Member<Dim>> sizes_;
  std::vector<Member<Dim>> wide_sizes_;
};

}  // namespace ingot::cuda
