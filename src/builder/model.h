// A model to be compiled, whether it comes from an ONNX file or from inside an engine.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "api/load.h"
#include "frontend/onnx/packed_initializer.h"
#include "frontend/onnx/specialize.h"

namespace ingot::builder {

// The model or the engine at a path. A Caffe model becomes ONNX here.
api::Source open_source(const std::filesystem::path& path, const Options& options);

// The model inside an engine, without its large initializers.
std::shared_ptr<const onnx::Model> stored_model(const engine::EngineFile& file);

class SourceModel {
 public:
  explicit SourceModel(const api::Source& source, Holding how = Holding::memory);
  // Bytes without an owner must outlive the result. `replacements` stand for initializers of the file's own.
  explicit SourceModel(const engine::EngineFile& file, Holding how = Holding::memory,
                       std::map<std::string, Array> replacements = {});
  // Without its external data, which may be vast: until `read_data`, it can only be described and hashed.
  static SourceModel outline(const api::Source& source, Holding how);
  void read_data(const api::Source& source, Holding how);

  // With the shape hints and the input and output formats of `options`.
  std::unique_ptr<Graph> import(const Options& options) const;
  // `outputs` names tensors to give in place of the model's own outputs.
  onnx::Specialization import_for(const onnx::Feed& feed, const Options& options,
                                  std::vector<std::string> outputs = {}) const;

  void replace(const std::string& initializer, const onnx::PackedInitializer& packed);

  bool is_from_engine() const { return !stored_onnx_.bytes.empty(); }
  const onnx::Model& proto() const { return *model_; }

  std::map<std::string, std::string> metadata() const;
  std::vector<std::filesystem::path> external_files() const;
  // Changes with any byte of the model or of its external data.
  std::uint64_t content_hash() const;

  // What an engine stores: the large initializers, and the ONNX of all the rest.
  struct Parts {
    std::map<std::string, Array> initializers;
    std::vector<std::byte> onnx;
    // Takes the files behind the model out of the resident set.
    std::function<void()> drop_pages = [] {};
  };
  Parts parts() const;
  // Parts::drop_pages alone.
  std::function<void()> page_dropper() const;

  onnx::ImportOptions import_options(const Options& options) const;

 private:
  SourceModel() = default;
  void parse(const api::Source& source, Holding how);

  Image image_;  // Of the model, or of the engine that it lies in.
  std::shared_ptr<const onnx::Model> model_;
  Image stored_onnx_;  // Set for the model inside an engine.
  // All the large initializers of such a model, and the parts of any that are packed.
  std::map<std::string, Array> stored_initializers_;
  std::set<std::string> packed_;
};

}  // namespace ingot::builder
