#include <gtest/gtest.h>

#include "cpu/compile/backend.h"
#include "frontend/onnx/format/additions.h"
#include "frontend/onnx/import.h"
#include "lower/compile.h"

namespace ingot::onnx {
namespace {

// Stages end where the graph has a control node, whatever the back end.
TEST(EfficientNms, RunsInOneStageWithoutReadingBack) {
  Additions additions;
  additions.nodes.push_back({"EfficientNMS_TRT", {"boxes", "scores"}, {"count", "kept", "best", "classes"}});
  const auto input = [](const std::string& name, std::int64_t width) {
    return Edge{name, TensorInfo{name, DType::f32, {-1, -1, width}, {"batch", "anchors", ""}}};
  };
  const std::string bytes = serialize_with(Model(), additions, {input("boxes", 4), input("scores", 80)},
                                           {{"count", TensorInfo{"count", DType::i32, {-1, 1}}},
                                            {"kept", TensorInfo{"kept", DType::f32, {-1, 100, 4}}}});
  const std::unique_ptr<Graph> graph = import_model(*parse_model(std::as_bytes(std::span(bytes)), nullptr));
  const plan::Plan plan = compile(*graph, *cpu::make_backend(DType::f32)).plan;
  ASSERT_EQ(plan.blocks.size(), 1);
  EXPECT_EQ(plan.blocks[0].stages.size(), 1);
}

}  // namespace
}  // namespace ingot::onnx
