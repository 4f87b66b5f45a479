#include "lower/lower.h"

#include <algorithm>
#include <unordered_set>

#include "base/dtype.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "ir/build.h"
#include "ir/ops/control.h"
#include "ir/ops/custom.h"
#include "ir/ops/in_place.h"
#include "ir/ops/map.h"
#include "ir/ops/quantized.h"
#include "ir/ops/sources.h"
#include "ir/ops/views.h"
#include "lower/joined_update.h"
#include "lower/locator.h"
#include "lower/placement.h"
#include "passes/passes.h"

namespace ingot {
namespace {

Dim bytes_of(const Type& type) {
  return product(type.shape) * static_cast<std::int64_t>(size_of(type.dtype));
}

// What a kernel moves for this operand, at the least.
Dim traffic_of(const Operand& operand, const Map* map) {
  Dim count = 1;
  for (int axis = 0; axis < operand.layout.rank(); ++axis) {
    if (operand.layout.strides[axis] != 0) count = count * operand.layout.shape[axis];
  }
  // A gather may read little of its table.
  if (map != nullptr && operand.layout.shape.size() > map->shape.size())
    count = min(count, product(map->shape));
  return operand.is_iota ? 0 : count * static_cast<std::int64_t>(size_of(operand.dtype));
}

bool draws_random_numbers(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node* node) {
    const auto draws = [](const auto& inner) { return draws_random_numbers(*inner); };
    return node->as<Seed>() != nullptr || std::ranges::any_of(graphs_run_by(*node), draws);
  });
}

class Lowering {
 public:
  Lowering(const Graph& graph, Backend& backend, WeightTable& weights, plan::Plan& plan)
      : graph_(graph),
        backend_(backend),
        weights_(weights),
        plan_(plan),
        block_(weights, backend),
        stages_(graph),
        due_(graph.controls.size() + 1),
        places_(backend, block_, [this](const Operand& from, const Operand& to) { emit_copy(from, to); }) {
    const std::vector<int> check_stages = controls_before_requirements(graph);
    for (size_t i = 0; i < check_stages.size(); ++i)
      due_[check_stages[i]].requirements.push_back(&graph.requirements[i]);
    for (const NamedValue& output : graph.outputs)
      due_[stages_.of(output.value.shape())].outputs.push_back(output.value);
  }

  plan::Block run(bool is_main, int carried) {
    std::vector<plan::Port> inputs = declare_inputs();
    std::vector<std::uint32_t> output_buffers;
    for (const NamedValue& output : graph_.outputs) {
      const auto index = static_cast<std::uint32_t>(output_buffers.size());
      const bool stays =
          index < carried && is_updated_in_place(graph_, graph_.inputs[index].value, output.value);
      output_buffers.push_back(
          stays ? inputs[index].address.buffer
                : block_.add_buffer(plan::Buffer::Kind::output, bytes_of(output.value.type()), index));
      if (const auto input = is_main ? input_to_share(graph_, output.value) : std::nullopt) {
        const std::int64_t typical = plan_.caches.empty() ? 0 : 1;
        sharing_[output_buffers.back()] = {
            *input, inputs[*input].address.buffer,
            graph_.symbols().declare("is_shared", {{.min = 0, .opt = typical, .max = typical}})};
      }
    }
    places_.add(place_tensors(graph_, backend_, output_buffers, block_));
    if (backend_.regions().shifts_stores) joined_ = find_joined_updates(graph_);

    begin_stage();
    for (const Node* node : graph_.nodes()) {
      Interrupts::check();
      origins_.clear();
      for (const int origin : node->origins) origins_.push_back(graph_.origin_name(origin));
      if (node->is(Form::host)) lower_control(*node);
      if (needs_kernel(*node)) node->is(Form::placed) ? lower_concat(*node) : lower_kernel(*node);
    }

    origins_.clear();
    std::vector<plan::Port> outputs;
    for (const auto& [name, value] : graph_.outputs) {
      const Operand place{.dtype = value.dtype(),
                          .layout = Layout::dense(value.shape()),
                          .buffer = output_buffers[outputs.size()]};
      places_.deliver(value, place);
      outputs.push_back(port(name, value.type(), block_.address(place)));
      if (const auto shared = sharing_.find(place.buffer); shared != sharing_.end()) {
        outputs.back().updated_input = static_cast<std::int32_t>(shared->second.input);
        outputs.back().shares_symbol = shared->second.is_shared.as_symbol()->id;
      }
    }
    if (is_main && draws_random_numbers(graph_)) advance_seed();
    return block_.finish(std::move(inputs), std::move(outputs));
  }

 private:
  // What can be evaluated when a stage begins, and no sooner.
  struct Due {
    std::vector<const Requirement*> requirements;
    Values outputs;
  };

  // An output that may have the memory of an input.
  struct Sharing {
    std::size_t input = 0;
    std::uint32_t input_buffer = 0;
    Dim is_shared;
  };

  // Whether a run has anything to copy from one to the other.
  Dim are_apart(const Operand& from, const Operand& to) const {
    const auto found = sharing_.find(to.buffer);
    const bool may_share =
        found != sharing_.end() && !from.is_iota && !from.stored && from.buffer == found->second.input_buffer;
    return may_share ? 1 - found->second.is_shared : 1;
  }

  plan::Port port(std::string name, const Type& type, plan::Address address, const Dims& binds = {}) {
    plan::Port result{.name = std::move(name), .dtype = type.dtype, .address = address};
    for (const Dim& dim : type.shape) {
      result.shape.push_back(block_.slot(dim));
      result.shape_text.push_back(to_string(dim));
      const bool binds_it = std::find(binds.begin(), binds.end(), dim) != binds.end() &&
                            bound_.insert(dim.as_symbol()->id).second;
      result.binds.push_back(binds_it ? dim.as_symbol()->id : -1);
    }
    return result;
  }

  std::vector<plan::Port> declare_inputs() {
    std::vector<plan::Port> ports;
    for (const auto& [name, value] : graph_.inputs) {
      const auto index = static_cast<std::uint32_t>(ports.size());
      const std::uint32_t buffer =
          block_.add_buffer(plan::Buffer::Kind::input, bytes_of(value.type()), index);
      block_.touch(buffer);
      places_.add(value, {.dtype = value.dtype(), .layout = Layout::dense(value.shape()), .buffer = buffer});
      Dims symbols = value.shape();
      std::erase_if(symbols, [](const Dim& dim) { return dim.as_symbol() == nullptr; });
      ports.push_back(port(name, value.type(), {buffer, block_.slot(0)}, symbols));
    }
    return ports;
  }

  void begin_stage() {
    for (const Requirement* requirement : due_[stage_].requirements) {
      plan::Check check{block_.slot(requirement->holds), graph_.message_of(*requirement)};
      for (const Dim& value : requirement->values) check.values.push_back(block_.slot(value));
      block_.add_check(std::move(check));
    }
    // An output's shape is evaluated as early as it can be, so that callers can ask for it before a run.
    for (const Value output : due_[stage_].outputs) {
      for (const Dim& dim : output.shape()) block_.slot(dim);
    }
  }

  // ---- Steps

  // Says what the following steps are for. False if they never have anything to do.
  bool begin(const Task& task, const Dim& condition = 1) {
    Dim elements = 0;
    Dim traffic = 0;
    for (const Operand& output : task.outputs) {
      block_.check_countable(output.layout.shape);
      elements = elements + product(output.layout.shape);
    }
    for (const auto* operands : {&task.inputs, &task.epilogue_inputs, &task.outputs}) {
      for (const Operand& operand : *operands) traffic = traffic + traffic_of(operand, task.as<Map>());
    }
    if (task.op->traits().updates_in_place)
      traffic = 2 * (traffic - 2 * traffic_of(task.outputs[0], nullptr));
    block_.begin_task(origins_, is_less(0, elements) * condition, traffic, task.outputs);
    return elements != 0;
  }

  void emit_custom(const Task& task, const OperatorRecipe& recipe) {
    LaunchSpec launch{.kernel = plan::kCustomKernel, .config = encode_recipe(recipe)};
    for (const auto* operands : {&task.inputs, &task.outputs}) {
      for (const Operand& operand : *operands) {
        launch.addresses.push_back(block_.address(operand));
        launch.sizes.insert(launch.sizes.end(), operand.layout.shape.begin(), operand.layout.shape.end());
      }
    }
    block_.add_step(recipe.name, {std::move(launch)});
  }

  void emit_map(const Program& program, std::vector<Operand> from, const Operand& to,
                const Dim& condition = 1) {
    const Map map(to.layout.shape, program, to.dtype);
    const Task task{.family = &backend_.regions(), .op = &map, .inputs = std::move(from), .outputs = {to}};
    if (begin(task, condition)) backend_.emit(task, block_);
  }

  void emit_copy(const Operand& from, const Operand& to) {
    emit_map(Program::copy(to.dtype), {from}, to, are_apart(from, to));
  }

  // What lies before each row's start, and zeros; and then an Update of that.
  void lower_append(const Node& node) {
    const Operand data = places_.locate(node.inputs[0]);
    const Operand home = places_.home_of(node.output());
    const Dims& shape = data.layout.shape;
    const auto part_of_home = [&](const Dim& start, const Dim& size) {
      Operand part = home;
      part.layout = home.layout.sliced(2, start, size);
      return part;
    };
    Operand starts = places_.readable(node, 2);
    const std::vector<Operand> operands{home, places_.readable(node, 1), starts};
    starts.layout = Layout{shape, {starts.layout.strides[0], 0, 0, 0}, starts.layout.offset};
    starts.constant = {};
    const Operand positions{
        .dtype = DType::i64, .layout = {shape, {0, 0, shape[2] == 1 ? 0 : 1, 0}}, .is_iota = true};

    Program kept = Program::copy(home.dtype);
    const DType type = arithmetic_type(home.dtype);
    const int position = kept.append({.op = ScalarOp::load, .type = DType::i64, .input = 1});
    const int start = kept.append({.op = ScalarOp::load, .type = DType::i64, .input = 2});
    const int is_before = kept.append({ScalarOp::less, DType::boolean, {position, start}});
    kept.append({ScalarOp::select, type, {is_before, 0, kept.append(Instruction::literal(type, 0))}});
    emit_map(kept, {data, positions, starts}, part_of_home(0, shape[2]), are_apart(data, home));
    emit_map({{Instruction::literal(type, 0)}}, {}, part_of_home(shape[2], node.output().dim(2) - shape[2]));

    const Update update(false);
    const Task task{.family = backend_.family_of(node), .op = &update, .inputs = operands, .outputs = {home}};
    if (begin(task)) backend_.emit(task, block_);
  }

  // The Map that makes the part stores it in its place.
  void lower_joined_update(const Node& update) {
    const Node& maker = *ViewChain(update.inputs[1]).root.node;
    for (const int origin : maker.origins) origins_.push_back(graph_.origin_name(origin));
    const Operand home = places_.home_of(update.output());
    std::vector<Operand> inputs;
    for (const Value input : maker.inputs) inputs.push_back(places_.locate(input));
    const Operand starts = places_.locate(update.inputs[2]);
    places_.deliver(update.inputs[0], home);
    const JoinedUpdate joined(update, std::move(inputs), starts, home);
    const Task task = joined.task(backend_.regions());
    if (begin(task)) backend_.emit(task, block_);
  }

  // On the device, so that a run that the caller has captured moves on too.
  void advance_seed() {
    constexpr double kGoldenRatio = 0x9e3779b9;  // Odd, so a word takes all its values before it repeats.
    Program program = Program::copy(DType::u32);
    program.append(
        {ScalarOp::add, DType::u32, {0, program.append(Instruction::literal(DType::u32, kGoldenRatio))}});
    emit_map(program, {block_.seed()}, block_.seed());
  }

  void lower_concat(const Node& node) {
    const int axis = node.as<Concat>()->axis;
    Dim start = 0;
    for (const Value part : node.inputs) {
      Operand place = places_.home_of(node.output());
      place.layout = place.layout.sliced(axis, start, part.dim(axis));
      places_.deliver(part, place);
      start = start + part.dim(axis);
    }
  }

  void lower_kernel(const Node& node) {
    // The seed lies in the host's memory, so only one thread reads it.
    if (node.as<Seed>() != nullptr) return emit_copy(block_.seed(), places_.home_of(node.output()));
    if (node.as<Append>() != nullptr) return lower_append(node);
    if (joined_.contains(&node)) return node.as<Update>() != nullptr ? lower_joined_update(node) : void();
    const auto* fused = node.as<Fused>();
    Task task{.family = backend_.family_of(node), .op = &anchor_of(node), .origins = origins_};
    if (fused != nullptr) {
      task.epilogue = &fused->epilogue;
      task.fused = fused;
    }
    if (node.traits.updates_in_place)
      places_.deliver(node.inputs[0], task.inputs.emplace_back(places_.home_of(node.output())));
    const auto operands_with = [&](int input) -> std::vector<Operand>& {
      if (fused == nullptr || input < fused->anchor_inputs) return task.inputs;
      return input < fused->first_epilogue_input() ? task.prologue_inputs : task.epilogue_inputs;
    };
    for (int i = static_cast<int>(task.inputs.size()); i < std::ssize(node.inputs); ++i)
      operands_with(i).push_back(places_.readable(node, i));
    if (const Region* region = task.op->region()) repeat_along_rows(*region, task.inputs);
    for (const Value result : node.outputs()) task.outputs.push_back(places_.home_of(result));
    if (!begin(task)) return;
    if (const auto* custom = node.as<Custom>()) return emit_custom(task, custom->recipe);
    INGOT_ASSERT(task.family != nullptr);
    backend_.emit(task, block_);
    if (node.traits.is_product) block_.set_precision(precision_of(task), is_quantized(task));
  }

  // Such an input is the same along a row, but its strides no longer show that if it was folded or copied.
  static void repeat_along_rows(const Region& region, std::vector<Operand>& inputs) {
    for (const int input : region.inputs_by_row()) {
      for (const int axis : region.reduced_axes) inputs[input].layout.strides[axis] = 0;
    }
  }

  static bool is_quantized(const Task& task) {
    return size_of(task.inputs[0].dtype) == 1 || task.as<PackedMatMul>() != nullptr;
  }

  std::string precision_of(const Task& task) const {
    const DType type = task.inputs[0].dtype;
    std::string name = type == DType::f16 ? "fp16" : to_string(type);
    if (type == DType::f32) name = backend_.precision_of_f32(task);
    if (size_of(type) == 1) name = is_float(type) ? "fp8" : "int8";
    const auto* packed = task.as<PackedMatMul>();
    return packed != nullptr ? fmt::format("{}, int{} weights", name, packed->bits) : name;
  }

  // ---- Controls

  void lower_control(const Node& node) {
    std::vector<plan::Port> arguments;
    for (const Value input : node.inputs)
      arguments.push_back(port({}, input.type(), block_.address(places_.dense(input))));
    for (const plan::Port& argument : arguments) block_.touch(argument.address.buffer);

    if (const auto* read = node.as<ReadDims>()) {
      plan::ReadBack control{arguments[0].address};
      for (const Dim& symbol : read->symbols) control.symbols.push_back(symbol.as_symbol()->id);
      block_.end_stage(std::move(control));
    } else if (const auto* branch = node.as<If>()) {
      const Slot condition = block_.slot(branch->condition);
      const std::uint32_t then_block = lower_graph(*branch->then_graph, backend_, weights_, plan_);
      const std::uint32_t else_block = lower_graph(*branch->else_graph, backend_, weights_, plan_);
      plan::Control& control =
          block_.end_stage(plan::Branch{condition, then_block, else_block, std::move(arguments)});
      std::get<plan::Branch>(control).results = declare_results(node);
    } else {
      const Loop& loop = *node.as<Loop>();
      plan::Control& control = block_.end_stage(
          plan::Repeat{block_.slot(loop.limit), loop.iteration.as_symbol()->id,
                       lower_graph(*loop.body, backend_, weights_, plan_, loop.carried),
                       static_cast<std::uint32_t>(loop.carried), loop.has_condition, std::move(arguments)});
      std::get<plan::Repeat>(control).results = declare_results(node);
    }
    ++stage_;
    begin_stage();
  }

  std::vector<plan::Port> declare_results(const Node& node) {
    std::vector<plan::Port> ports;
    for (const Value result : node.outputs()) {
      const std::uint32_t buffer = block_.add_buffer(plan::Buffer::Kind::result, bytes_of(result.type()));
      block_.touch(buffer);
      places_.add(result,
                  {.dtype = result.dtype(), .layout = Layout::dense(result.shape()), .buffer = buffer});
      ports.push_back(port({}, result.type(), {buffer, block_.slot(0)}, symbols_bound_by(node)));
    }
    return ports;
  }

  const Graph& graph_;
  Backend& backend_;
  WeightTable& weights_;
  plan::Plan& plan_;
  BlockBuilder block_;
  Stages stages_;
  std::vector<Due> due_;
  int stage_ = 0;
  Locator places_;
  std::unordered_set<const Node*> joined_;              // Updates, and the Maps that run in their place.
  std::unordered_map<std::uint32_t, Sharing> sharing_;  // By the output's buffer.
  std::unordered_set<int> bound_;                       // Symbols that a port binds.
  std::vector<std::string> origins_;
};

}  // namespace

std::uint32_t lower_graph(const Graph& graph, Backend& backend, WeightTable& weights, plan::Plan& plan,
                          int carried) {
  const auto index = static_cast<std::uint32_t>(plan.blocks.size());
  plan.blocks.emplace_back();
  plan::Block block = Lowering(graph, backend, weights, plan).run(index == 0, carried);
  plan.blocks[index] = std::move(block);
  return index;
}

}  // namespace ingot
