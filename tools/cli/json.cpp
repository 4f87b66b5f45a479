#include "cli/json.h"

#include <nlohmann/json.hpp>

namespace ingot::cli {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json list_of(const std::vector<T>& items, Json (*convert)(const T&)) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(convert(item));
  return list;
}

Json tensor_json(const TensorInfo& tensor) {
  return {{"name", tensor.name},
          {"dtype", to_string(tensor.dtype)},
          {"shape", tensor.shape},
          {"axes", tensor.axes},
          {"typical_shape", tensor.typical_shape}};
}

// In row-major order.
Json values_json(const Tensor& tensor) {
  if (is_floating(tensor.dtype)) return elements_of<double>(converted(tensor, DType::f64));
  if (tensor.dtype == DType::u64) return elements_of<std::uint64_t>(tensor);
  return elements_of<std::int64_t>(converted(tensor, DType::i64));
}

Json class_json(const RankedClass& best) {
  return {{"class", best.index}, {"probability", best.probability}, {"label", best.label}};
}

Json dimension_json(const DimensionInfo& size) {
  return {{"name", size.name}, {"min", size.min}, {"opt", size.opt}, {"max", size.max}};
}

Json memory_json(const MemoryNeed& need) {
  return {{"weights", need.weights},
          {"code", need.code},
          {"activations", need.activations},
          {"scratch", need.scratch},
          {"total", need.total()}};
}

Json step_json(const StepInfo& step) {
  Json json = {{"name", step.name},
               {"kernel", step.kernel},
               {"nodes", step.nodes},
               {"flops", step.flops},
               {"bytes_moved", step.bytes_moved}};
  if (!step.precision.empty()) json["precision"] = step.precision;
  if (!step.reason.empty()) json["reason"] = step.reason;
  if (step.seconds > 0) json["ms"] = step.seconds * 1e3;
  if (step.peak_flops > 0) json["peak_flops"] = step.peak_flops;
  if (step.peak_bandwidth > 0) json["peak_bandwidth"] = step.peak_bandwidth;
  return json;
}

Json plan_json(const PlanInfo& plan) {
  return {{"target", plan.target},
          {"is_current", plan.is_current},
          {"typical_memory", memory_json(plan.typical_memory)},
          {"largest_memory", memory_json(plan.largest_memory)},
          {"steps", list_of(plan.steps, step_json)}};
}

Json node_json(const NodeInfo& node) {
  return {{"name", node.name}, {"operator", node.operator_name}, {"refusal", node.refusal}};
}

Json part_json(const PartInfo& part) {
  return {
      {"is_taken", part.is_taken}, {"nodes", part.nodes}, {"inputs", part.inputs}, {"outputs", part.outputs}};
}

Json timing_json(const Timing& timing) {
  return {{"runs", timing.runs},
          {"median_ms", timing.median * 1e3},
          {"min_ms", timing.min * 1e3},
          {"p99_ms", timing.p99 * 1e3}};
}

Json load_json(const LoadReport& load) {
  return {{"total_ms", load.total() * 1e3}, {"driver_ms", load.driver * 1e3},
          {"map_ms", load.map * 1e3},       {"build_ms", load.build * 1e3},
          {"verify_ms", load.verify * 1e3}, {"upload_ms", load.upload * 1e3},
          {"code_ms", load.code * 1e3},     {"cache_miss", load.cache_miss}};
}

Json engine_json(const EngineTimes& times) {
  Json json = {{"file", times.file},
               {"device", times.device},
               {"shapes", times.shapes},
               {"load", load_json(times.load)},
               {"memory", memory_json(times.memory)},
               {"alone", timing_json(times.alone)}};
  if (times.in_turn) json["in_turn"] = timing_json(*times.in_turn);
  if (times.at_once) json["at_once"] = timing_json(*times.at_once);
  if (times.paced) json["paced"] = timing_json(*times.paced);
  if (!times.steps.empty()) json["steps"] = list_of(times.steps, step_json);
  return json;
}

Json report_node_json(const OutlineNode& node) {
  Json json = step_json(node.step);
  json.update({{"kind", node.kind},
               {"calls", node.calls},
               {"result", node.result},
               {"weight_bytes", node.weight_bytes},
               {"depth", node.depth},
               {"sources", node.sources}});
  return json;
}

Json buffer_json(const OutlineBuffer& buffer) {
  return {{"offset", buffer.offset},
          {"bytes", buffer.bytes},
          {"first", buffer.first},
          {"last", buffer.last},
          {"is_scratch", buffer.is_scratch}};
}

// Names in a model need not be valid UTF-8.
std::string text_of(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace

std::string to_json(const EngineInfo& info) {
  return text_of({{"producer", info.producer},
                  {"precision", info.precision},
                  {"weight_precision", info.weight_precision},
                  {"file_bytes", info.file_bytes},
                  {"metadata", info.metadata},
                  {"state", info.state},
                  {"inputs", list_of(info.inputs, tensor_json)},
                  {"outputs", list_of(info.outputs, tensor_json)},
                  {"dimensions", list_of(info.dimensions, dimension_json)},
                  {"plans", list_of(info.plans, plan_json)}});
}

std::string to_json(const Partition& partition) {
  return text_of(
      {{"nodes", list_of(partition.nodes(), node_json)}, {"parts", list_of(partition.parts(), part_json)}});
}

std::string to_json(const BenchReport& report) {
  Json json = {{"engines", list_of(report.engines, engine_json)}};
  if (report.engines.size() > 1) {
    json["round_in_turn_ms"] = report.round_in_turn * 1e3;
    json["round_at_once_ms"] = report.round_at_once * 1e3;
  }
  return text_of(json);
}

std::string to_json(const Result& result) {
  Json json = Json::object();
  if (result.placement) {
    const auto [x_scale, y_scale, left, top] = *result.placement;
    json["file"] = result.file;
    json["placement"] = {{"x_scale", x_scale}, {"y_scale", y_scale}, {"left", left}, {"top", top}};
  }
  for (const std::vector<RankedClass>& row : result.best) json["top"].push_back(list_of(row, class_json));
  for (const auto& [name, tensor] : result.best.empty() ? result.outputs : NamedTensors())
    json["outputs"][name] = {
        {"dtype", to_string(tensor.dtype)}, {"shape", tensor.shape}, {"values", values_json(tensor)}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string to_json(const Report& report) {
  Json json = {{"file", report.file},
               {"producer", report.producer},
               {"target", report.outline.target},
               {"device", report.outline.device},
               {"precision", report.precision},
               {"notes", report.notes},
               {"peak_method", report.peak_method},
               {"memory", memory_json(report.outline.memory)},
               {"nodes", list_of(report.outline.nodes, report_node_json)},
               {"buffers", list_of(report.outline.buffers, buffer_json)},
               {"operators", report.outline.operators}};
  if (report.run) json["run"] = timing_json(*report.run);
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ingot::cli
