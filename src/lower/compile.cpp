#include "lower/compile.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ir/folding_budget.h"
#include "ir/ops/control.h"
#include "lower/fusion_trials.h"
#include "lower/lower.h"
#include "passes/passes.h"
#include "passes/quantize/quantization.h"
#include "passes/state/append_in_place.h"
#include "shape/hints.h"

namespace ingot {

std::vector<Pass> pipeline(const Backend& backend, const CompileOptions& options, Reasons& reasons,
                           std::vector<plan::Cache>* caches) {
  const auto computes_in = [&](DType type) { return backend.computes_in(type); };
  const auto takes_epilogue = [&](const Node& node) {
    const KernelFamily* family = backend.family_of(node);
    return node.traits.takes_epilogue && family != nullptr && family->takes_epilogue;
  };
  const auto keeps_f32 = [&](const Node& node) {
    return std::any_of(node.origins.begin(), node.origins.end(), [&](int origin) {
      return std::count(options.keep_f32.begin(), options.keep_f32.end(), node.graph->origin_name(origin)) >
             0;
    });
  };
  const auto has_kernel = [&](const Node& node) { return backend.has_kernel(node); };
  // A back end may have a kernel for the narrow type alone. What has stayed wide then runs as its body.
  const auto narrow = [=, &backend, &options, &reasons](Graph& graph) {
    if (options.precision == DType::f32 || !backend.computes_in(options.precision)) return;
    assign_precision(graph, options.precision, keeps_f32, reasons);
    const auto has_kernel_as_is = [&](const Node& node) { return backend.runs_as_typed(node); };
    const auto stays = [&](const Node* node) {
      return node->constant || !node->traits.is_composite || has_kernel_as_is(*node);
    };
    if (std::ranges::all_of(graph.nodes(), stays)) return;
    expand_composites(graph, has_kernel_as_is);
    fuse_regions(graph);
  };
  // An engine could not give f32 weights back exactly.
  const auto fold_into_narrow_weights = [=, &backend, &options](Graph& graph) {
    if (backend.computes_in(options.precision)) fold_factors(graph, keeps_f32);
  };
  const QuantizedKernels kernels{
      has_kernel,
      [&](const Node& node, CodeSource source) { return backend.gains_from_8_bits(node, source); },
      backend.regions().most_results > 1, [&](const Node& node) { return backend.stores_codes(node); }};
  const auto quantize_layers = [=, &backend, &options, &reasons](Graph& graph) {
    if (options.quantization) {
      backend.prepare_to_quantize(graph);
      insert_quantization(graph, *options.quantization, kernels, reasons);
    }
    graph.tensors.clear();
  };
  const auto find_caches = [&backend, &options, caches](Graph& graph) {
    const DType stored = backend.computes_in(options.precision) ? options.precision : DType::f32;
    if (caches != nullptr && caches->empty())
      *caches = append_in_place(graph, options.states, stored, options.on_copied_caches);
  };
  return {
      {"hoist-slices", hoist_slices},
      {"match-attention", match_attention},
      {"split-biases", split_biases},
      {"append-in-place", find_caches},
      {"merge-products", merge_products},
      {"split-products", split_products},
      {"match-rolls", match_rolls},
      {"insert-quantization", quantize_layers},
      {"move-quantization", move_quantization},
      {"multiply-codes", [=, &reasons](Graph& graph) { multiply_codes(graph, kernels, reasons); }},
      {"quantize-in-attention", [=](Graph& graph) { quantize_in_attention(graph, kernels); }},
      {"fold-factors", fold_into_narrow_weights},
      {"nest-concats", nest_concats},
      {"widen-products", [=](Graph& graph) { widen_products(graph, computes_in, has_kernel); }},
      {"prepare", [&](Graph& graph) { backend.prepare(graph); }},
      {"expand-composites", [=](Graph& graph) { expand_composites(graph, has_kernel); }},
      {"fuse-elementwise", [=](Graph& graph) { fuse_elementwise(graph, takes_epilogue); }},
      {"split-at-concats", [=](Graph& graph) { split_at_concats(graph, takes_epilogue); }},
      {"fuse-epilogues", [=](Graph& graph) { fuse_epilogues(graph, takes_epilogue); }},
      {"fold-scales", fold_scales},
      {"fuse-regions", fuse_regions},
      {"merge-transposes", merge_transposes},
      {"absorb-copies", absorb_copies},
      {"fuse-scores", fuse_scores},
      {"assign-precision", narrow},
      {"merge-readers", [&](Graph& graph) { merge_readers(graph, backend.regions().most_results); }},
  };
}

std::vector<Pass> optional_passes(const FusionRules& rules) {
  return {
      {"fuse-separable", [=](Graph& graph) { fuse_separable(graph, rules); }},
      {"pair-products", [=](Graph& graph) { pair_products(graph, rules); }},
      {"defer-norms", [=](Graph& graph) { defer_norms(graph, rules); }},
      {"recompute-norms", [=](Graph& graph) { recompute_norms(graph, rules); }},
      {"chain-layers", [=](Graph& graph) { chain_layers(graph, rules); }},
  };
}

namespace {

void optimize(Graph& graph, const std::vector<Pass>& passes, const CompileOptions& options) {
  for (size_t i = 0; i < passes.size(); ++i) {
    if (options.progress) options.progress("optimising", i, passes.size());
    passes[i].run(graph);
    if (options.after_pass) options.after_pass(passes[i].name, graph);
  }
  for (const Node* control : graph.controls) {
    for (const std::shared_ptr<Graph>& inner : graphs_run_by(*control)) optimize(*inner, passes, options);
  }
}

void give_reasons(plan::Plan& plan, const Reasons& reasons) {
  for (plan::Block& block : plan.blocks) {
    for (plan::Stage& stage : block.stages) {
      for (plan::Step& step : stage.steps) {
        const auto has_reason = [&](const std::string& origin) { return reasons.contains(origin); };
        const auto origin = std::ranges::find_if(step.origins, has_reason);
        if (!step.precision.empty() && origin != step.origins.end()) step.reason = reasons.at(*origin);
      }
    }
  }
}

std::vector<plan::SymbolInfo> describe(const SymbolTable& symbols) {
  size_t profiles = 1;
  for (int id = 0; id < symbols.size(); ++id) profiles = std::max(profiles, symbols[id].hints.size());
  std::vector<plan::SymbolInfo> infos;
  for (int id = 0; id < symbols.size(); ++id) {
    plan::SymbolInfo& info = infos.emplace_back(plan::SymbolInfo{symbols[id].name});
    for (size_t profile = 0; profile < profiles; ++profile) {
      const SizeHint& hint = hint_of(symbols[id], profile);
      info.min.push_back(hint.min);
      info.opt.push_back(hint.opt);
      info.max.push_back(hint.max);
    }
  }
  return infos;
}

using HiddenLaunches = std::vector<std::pair<plan::Step*, std::vector<plan::Launch>>>;

// Takes the launches from the steps of custom operators, so that a back end meets only its own.
HiddenLaunches hide_custom_steps(plan::Plan& plan) {
  HiddenLaunches hidden;
  for (plan::Block& block : plan.blocks) {
    for (plan::Stage& stage : block.stages) {
      for (plan::Step& step : stage.steps) {
        if (!step.variants.empty() && step.variants.front().kernel == plan::kCustomKernel)
          hidden.emplace_back(&step, std::exchange(step.variants, {}));
      }
    }
  }
  return hidden;
}

plan::Plan lower_on_trial(const Graph& graph, Backend& backend) {
  WeightTable weights;
  plan::Plan plan;
  lower_graph(graph, backend, weights, plan);
  plan.symbols = describe(graph.symbols());
  hide_custom_steps(plan);
  return plan;
}

// Returns the kinds that were made.
std::vector<std::string> make_optional_fusions(Graph& graph, Backend& backend,
                                               const CompileOptions& options) {
  FusionTrials trials(backend);
  for (const Pass& pass : optional_passes(trials.rules()))
    trials.run(
        graph, [&] { optimize(graph, {pass}, {.after_pass = options.after_pass}); },
        [&] { return lower_on_trial(graph, backend); });
  return trials.accepted();
}

void finish_own_steps(Backend& backend, plan::Plan& plan) {
  HiddenLaunches hidden = hide_custom_steps(plan);
  backend.finish(plan);
  for (auto& [step, launches] : hidden) step->variants = std::move(launches);
}

}  // namespace

CompiledPlan compile(Graph& graph, Backend& backend, const CompileOptions& options) {
  for (const std::string& name : options.keep_f32) {
    if (!graph.has_origin(name))
      fail(Code::bad_argument,
           "the model has no node '{}' to keep in FP32; `ingot inspect` lists each step's nodes", name);
  }
  Reasons reasons;
  CompiledPlan compiled;
  optimize(graph, pipeline(backend, options, reasons, &compiled.plan.caches), options);

  WeightTable weights;
  compiled.plan.target = backend.target();
  backend.is_lean = graph.symbols().declare("is_lean", {{.min = 0, .opt = 0, .max = 0}});
  compiled.plan.lean_symbol = backend.is_lean.as_symbol()->id;
  compiled.plan.fusions = make_optional_fusions(graph, backend, options);
  lower_graph(graph, backend, weights, compiled.plan);
  give_reasons(compiled.plan, reasons);
  compiled.plan.faults = graph.faults();
  compiled.plan.symbols = describe(graph.symbols());
  compiled.weights = weights.values();
  graph.folding().foresee(compiled.weights);
  for (const Value weight : compiled.weights) {
    compiled.plan.weight_bytes.push_back(product(weight.shape()).value() * size_of(weight.dtype()));
  }
  finish_own_steps(backend, compiled.plan);
  return compiled;
}

}  // namespace ingot
