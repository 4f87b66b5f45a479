#include "lower/fusion_trials.h"

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "ir/build.h"

namespace ingot {
namespace {

using Kinds = std::vector<std::string>;

// It gives the times that the test sets.
struct TimingBackend final : Backend {
  std::optional<std::vector<StepTime>> savings;
  std::optional<double> run_of_parts;
  double run_when_fused = 0;
  KernelFamily maps;

  std::string target() const override { return "test"; }
  bool computes_in(DType /*type*/) const override { return false; }
  const KernelFamily* family_of(const Node& /*node*/) const override { return nullptr; }
  const KernelFamily& regions() const override { return maps; }
  void emit(const Task& /*task*/, BlockBuilder& /*block*/) override {}

  std::optional<bool> settles_fusion(const std::string& /*kind*/, bool /*is_likely_gain*/) const override {
    return std::nullopt;
  }
  std::optional<std::vector<StepTime>> time_savings(const plan::Plan& /*parts*/,
                                                    const plan::Plan& /*fused*/) override {
    return savings;
  }
  std::optional<double> time_run(plan::Plan& plan) override {
    return plan.fusions.empty() ? run_of_parts : run_when_fused;
  }
};

// A pass offers to change each of two outputs, "a" and "b". It guesses that only "a" gains. Returns those
// that it changed.
Kinds kinds_made(TimingBackend& backend) {
  Graph graph;
  for (const char* name : {"a", "b"}) {
    graph.current_origins = {graph.declare_origin(name)};
    graph.add_output(name, -graph.add_input(name, {DType::f32, {4}}));
  }
  const std::vector<NamedValue> original = graph.outputs;
  FusionTrials trials(backend);
  const auto run_pass = [&] {
    for (auto& [name, value] : graph.outputs) {
      if (trials.rules().accepts({name, name == "a", {value.node}})) value = value + 1;
    }
  };
  const auto changed = [&] {
    Kinds kinds;
    for (size_t i = 0; i < original.size(); ++i) {
      if (graph.outputs[i].value == original[i].value) continue;
      EXPECT_EQ(graph.outputs[i].value, original[i].value + 1);
      kinds.push_back(original[i].name);
    }
    return kinds;
  };
  trials.run(graph, run_pass, [&] { return plan::Plan{.fusions = changed()}; });
  EXPECT_EQ(trials.accepted(), changed());
  EXPECT_FALSE(backend.is_on_trial);
  return changed();
}

TEST(FusionTrials, EachKindIsJudgedByItsOwnSteps) {
  TimingBackend backend;
  backend.savings = {{{"a"}, 3}, {{"a"}, -4}, {{"b"}, 3}, {{"b"}, -2}};
  EXPECT_EQ(kinds_made(backend), Kinds{"b"});
}

TEST(FusionTrials, KindsShareTheCostOfAStepThatBothChange) {
  TimingBackend backend;
  backend.savings = {{{"a"}, 3}, {{"b"}, 3}, {{"a", "b"}, -4}};
  EXPECT_EQ(kinds_made(backend), (Kinds{"a", "b"}));
}

TEST(FusionTrials, TheWholeRunHasTheLastWord) {
  TimingBackend backend;
  backend.savings = {{{"a", "b"}, 1}};
  backend.run_of_parts = 10;
  backend.run_when_fused = 11;
  EXPECT_EQ(kinds_made(backend), Kinds{});
  backend.run_when_fused = 9;
  EXPECT_EQ(kinds_made(backend), (Kinds{"a", "b"}));
}

TEST(FusionTrials, WithoutTimesTheGuessStands) {
  TimingBackend backend;
  EXPECT_EQ(kinds_made(backend), Kinds{"a"});
}

}  // namespace
}  // namespace ingot
