#include "engine/plan_check.h"

#include <gtest/gtest.h>

#include <functional>

#include "engine/plan_codec.h"
#include "ingot/error.h"
#include "runtime/footprint.h"

namespace ingot::engine {
namespace {

plan::Plan plan_of_one_step() {
  plan::Block block;
  block.shape_program = {{ShapeOp::constant, 4}, {ShapeOp::symbol, 0}, {ShapeOp::mul, 0, 1}};
  block.inputs = {{.name = "x", .shape = {1}, .binds = {0}, .shape_text = {"n"}}};
  block.buffers = {{.kind = plan::Buffer::Kind::input, .bytes = 2}};
  const plan::Launch launch = {.kernel = "map", .addresses = {{0, 0}}, .sizes = {1}};
  block.stages = {{.slots_end = 3, .steps = {{.variants = {launch}}}}};
  return {.symbols = {{"n", {1}, {1}, {1}}}, .blocks = {block}};
}

TEST(PlanCheck, RefusesEachIndexThatIsOutOfRange) {
  using Plan = plan::Plan;
  const std::function<void(Plan&)> damages[] = {
      [](Plan& p) { p.blocks.clear(); },
      [](Plan& p) { p.symbols[0].max.clear(); },
      [](Plan& p) { p.row_symbol = 1; },
      [](Plan& p) { p.blocks[0].shape_program[1].a = 1; },
      [](Plan& p) { p.blocks[0].shape_program[2].b = 2; },
      [](Plan& p) { p.blocks[0].inputs[0].shape = {3}; },
      [](Plan& p) { p.blocks[0].inputs[0].binds = {-2}; },
      [](Plan& p) { p.blocks[0].buffers[0].kind = plan::Buffer::Kind::weight; },
      [](Plan& p) { p.blocks[0].buffers[0].last_step = 3; },
      [](Plan& p) { p.blocks[0].stages[0].slots_end = 4; },
      [](Plan& p) { p.blocks[0].stages[0].steps[0].flops = 3; },
      [](Plan& p) { p.blocks[0].stages[0].steps[0].result_buffers = {1}; },
      [](Plan& p) { p.blocks[0].stages[0].steps[0].variants[0].addresses[0].buffer = 1; },
      [](Plan& p) { p.blocks[0].stages[0].steps[0].variants[0].code = 0; },
      [](Plan& p) { p.blocks[0].stages[0].control = plan::Repeat{.body = 0}; },
  };
  EXPECT_TRUE(is_well_formed(plan_of_one_step()));
  for (const auto& damage : damages) {
    Plan plan = plan_of_one_step();
    damage(plan);
    EXPECT_FALSE(is_well_formed(plan)) << "damage " << &damage - damages;
  }
}

TEST(PlanCheck, NoChangeToOneByteOfTheTablesLeadsAstray) {
  const plan::Bytes whole = encode_plan(plan_of_one_step());
  int refused = 0;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    for (const int step : {-4, 4, 12, 128}) {
      plan::Bytes changed = whole;
      changed[at] = static_cast<std::byte>(static_cast<int>(whole[at]) + step);
      try {
        const plan::Plan plan = decode_plan(changed);
        if (is_well_formed(plan)) runtime::memory_need(plan, runtime::typical_symbols(plan));
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), Code::bad_engine);
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace ingot::engine
