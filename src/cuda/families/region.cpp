// A Map as a generated kernel. Each instruction becomes a variable, with an element for each lane, and for
// each kept step, along which it varies. There is one pass over the row for each level of reductions.
#include <algorithm>

#include "cuda/codegen/expression.h"
#include "cuda/families/family.h"
#include "cuda/families/region_schedule.h"
#include "cuda/families/transposition.h"
#include "ir/scalar.h"

namespace ingot::cuda {
namespace {

bool is_small(const Operand& operand) {
  return operand.stored && product(operand.stored.shape()).value() <= 8192;
}

class RegionWriter {
 public:
  RegionWriter(const Emitter& emitter, const Map& map, std::span<const Operand> operands,
               const RegionSchedule& schedule, std::optional<StoreShift> shift)
      : code_(map.program.code),
        map_(map),
        operands_(operands),
        schedule_(schedule),
        shift_(shift),
        kernel_(emitter.target, "reduce.cuh"),
        offset_type_(schedule.wide ? "i64" : "i32"),

        processors_(emitter.target.processors),
        traits_(code_.size()) {
    for (size_t i = 0; i < first_output(); ++i) {
      if (!operands[i].is_iota)
        kernel_.pointer(fmt::format("tensor{}", i), operands[i].dtype, emitter.block.address(operands[i]));
    }
    for (const Store& store : map.stores) {
      const size_t operand = output_of(stores_.size());
      stores_.emplace_back(map.program, store)
          .declare(kernel_, fmt::format("tensor{}", operand), emitter.block.address(operands[operand]),
                   shift ? KernelBuilder::Use::update : KernelBuilder::Use::write);
    }
    Maths maths = stores_.front().maths;
    // A row's statistics beside its elements serve to compute those again.
    for (size_t i = 1; i < stores_.size(); ++i)
      maths.is_fast = maths.is_fast && (stores_[i].maths.is_fast || map.stores[i].one_per_row);
    scalars_.emplace(kernel_, emitter.block, map.program, maths);
    for (int index = 0; index < std::ssize(code_); ++index) analyse(index);
  }

  Kernel write() {
    line("inline void region(const Args& args) {{");
    line("launch_dependents();");
    locate_row();
    load_weights();
    line("wait_for_predecessors();");
    for (int level = 1; level <= std::ranges::max(traits_, {}, &Traits::level).level; ++level) reduce(level);
    if (map_.reduced_axes.empty() && has_steps()) load_all_steps();
    store_results(true);
    store_results(false);
    line("}}");
    kernel_.define(text_);

    // Overlapping windows lean on L1, which matters more than overlap once a kernel is long.
    const bool gathers = map_.program.has_gather();
    const std::string label =
        fmt::format("region {} lanes{}", schedule_.lanes,
                    schedule_.members > 1 ? fmt::format(", {} a row", schedule_.members) : "");
    return kernel_.finish(label, "region",
                          {.blocks = schedule_.blocks(),
                           .threads = schedule_.threads,
                           .prefers_cache = gathers && schedule_.blocks().typical() > 4096});
  }

 private:
  struct Traits {
    bool by_lane = false;
    bool by_step = false;
    bool is_static = true;  // It needs nothing that another kernel writes.
    int level = 0;          // How many passes over the row must come before it.
    bool available = false;
  };

  template <class... Arguments>
  void line(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
    text_ += fmt::format(pattern, std::forward<Arguments>(arguments)...) + '\n';
  }

  // The results come after the inputs, the first one last.
  size_t first_output() const { return operands_.size() - map_.stores.size(); }
  size_t output_of(size_t result) const { return operands_.size() - 1 - result; }
  const Dim& lane_stride(size_t operand) const {
    return schedule_.axes[schedule_.vector_axis].strides[operand];
  }
  bool has_steps() const { return schedule_.axes.back().reduced; }
  bool lanes_are_reduced() const { return schedule_.axes[schedule_.vector_axis].reduced; }
  std::string size(const Dim& dim) { return kernel_.expression(dim, schedule_.wide); }
  bool is_kept(int index) const { return traits_[index].by_step && schedule_.kept_steps > 0; }

  void analyse(int index) {
    const Instruction& at = code_[index];
    Traits& mine = traits_[index];
    for (const int argument : at.args) {
      const Traits& other = traits_[argument];
      mine = {mine.by_lane || other.by_lane, mine.by_step || other.by_step, mine.is_static && other.is_static,
              std::max(mine.level, other.level)};
    }
    if (at.op == ScalarOp::load) {
      const auto moves = [&](const RegionAxis& axis) { return axis.reduced && axis.strides[at.input] != 0; };
      mine.by_lane = mine.by_lane || lane_stride(at.input) != 0;
      mine.by_step = mine.by_step || std::any_of(schedule_.axes.begin(), schedule_.axes.end(), moves);
      mine.is_static = mine.is_static && (operands_[at.input].is_iota || operands_[at.input].stored);
    }
    if (is_reduction(at.op)) mine = {!lanes_are_reduced(), false, false, mine.level + 1};
    // Lanes along the row are steps of it, even if there is only one vector.
    mine.by_step = mine.by_step || (mine.by_lane && lanes_are_reduced());
  }

  std::string name(int index) const {
    return fmt::format("v{}{}{}", index, is_kept(index) ? "[i]" : "",
                       traits_[index].by_lane || is_reduction(code_[index].op) ? lane_of(index) : "");
  }
  std::string lane_of(int index) const { return traits_[index].by_lane ? "[l]" : "[0]"; }
  std::string lane_loop(bool needed = true) const {
    return needed ? fmt::format("_Pragma(\"unroll\") for (int l = 0; l < {}; ++l) ", schedule_.lanes) : "";
  }

  // Turns a flat index over the axes of one kind into each operand's offset.
  void locate(const std::string& flat, bool reduced, const std::string& prefix) {
    line("u{} left_{} = {};", offset_type_.substr(1), prefix, flat);
    std::vector<std::string> offsets;
    for (size_t i = 0; i < operands_.size(); ++i) {
      offsets.push_back(reduced ? fmt::format("row{}", i)
                                : size(operands_[i].is_iota ? operands_[i].layout.offset : 0));
    }
    const auto is_mine = [&](const RegionAxis& axis) { return axis.reduced == reduced; };
    const auto first = static_cast<int>(std::find_if(schedule_.axes.begin(), schedule_.axes.end(), is_mine) -
                                        schedule_.axes.begin());
    for (int axis = static_cast<int>(schedule_.axes.size()) - 1; axis >= first; --axis) {
      const RegionAxis& at = schedule_.axes[axis];
      if (!is_mine(at)) continue;
      const std::string count = size(max(at.size, 1));
      line("const {} x{} = left_{}{};", offset_type_, axis, prefix, axis == first ? "" : " % " + count);
      if (axis != first) line("left_{} /= {};", prefix, count);
      for (size_t i = 0; i < operands_.size(); ++i) {
        const Dim stride = at.strides[i] * (axis == schedule_.vector_axis ? schedule_.lanes : 1);
        if (stride != 0) offsets[i] += fmt::format(" + x{} * {}", axis, size(stride));
      }
    }
    for (size_t i = 0; i < operands_.size(); ++i)
      line("const {} {}{} = {};", offset_type_, prefix, i, offsets[i]);
  }

  void locate_row() {
    const int stride = schedule_.member_stride;
    line("const int member = threadIdx.x / {} % {};", stride, schedule_.members);
    line("const {0} row = {0}(blockIdx.x) * {1} + threadIdx.x / {2} * {3} + threadIdx.x % {3};", offset_type_,
         schedule_.threads / schedule_.members, stride * schedule_.members, stride);
    line("const bool active = row < {};", size(schedule_.rows()));
    locate("row", false, "row");
  }

  void begin_steps() {
    const Dim steps = schedule_.steps();
    const Dim own_steps = ceil_div(steps, Dim(schedule_.members));
    line("#pragma unroll{}", own_steps.is_constant() && own_steps.value() <= 32 ? "" : " 8");
    line("for ({} i = 0; i < {}; ++i) {{", offset_type_, size(own_steps));
    line("const {} step = i * {} + member;", offset_type_, schedule_.members);
    line("const bool in_row = step < {};", size(steps));
    line("const bool inside = active && in_row;");
    locate("step", true, "at");
  }

  void declare(int index) {
    line("{} v{}{}{};", code_[index].type, index,
         is_kept(index) ? fmt::format("[{}]", schedule_.kept_steps) : "",
         traits_[index].by_lane ? fmt::format("[{}]", schedule_.lanes) : "");
  }

  const char* is_real(int index) const { return traits_[index].by_step ? "inside" : "active"; }

  std::vector<std::string> arguments_of(int index) const {
    std::vector<std::string> arguments;
    for (const int argument : code_[index].args) arguments.push_back(name(argument));
    return arguments;
  }

  // Further conditions that hold in one row of those that read the same elements. Requests from all of them
  // would queue for a few lines of L2.
  std::string is_first_reader(int input) const {
    std::string conditions;
    for (size_t axis = 0; axis < schedule_.axes.size(); ++axis) {
      const RegionAxis& at = schedule_.axes[axis];
      if (!at.reduced && at.strides[input] == 0) conditions += fmt::format(" && x{} == 0", axis);
    }
    return conditions;
  }

  void load(int index) {
    const Instruction& at = code_[index];
    const Operand& operand = operands_[at.input];
    const bool by_step = traits_[index].by_step;
    ElementAccess access{fmt::format("{}{}", by_step ? "at" : "row", at.input), is_real(index)};
    access.add_indices(kernel_, map_.program, at, arguments_of(index), operand.layout, schedule_.wide);
    auto& [offset, valid] = access;
    const bool indexed_by_lane = std::ranges::any_of(at.args, [&](int k) { return traits_[k].by_lane; });

    if (schedule_.is_packed[at.input] && !indexed_by_lane) {
      line("const auto packed{} = load<{}>(args.tensor{} + ({}), {});", index, schedule_.lanes, at.input,
           offset, valid);
      if (is_loading_weights_ && is_small(operand))
        line("if ({}{}) keep_in_l2(args.tensor{} + ({}));", valid, is_first_reader(at.input), at.input,
             offset);
      line("{}{} = packed{}[l];", lane_loop(), name(index), index);
      return;
    }
    if (lane_stride(at.input) != 0) offset += " + l * " + size(lane_stride(at.input));
    const std::string element =
        operand.is_iota ? (at.args.empty() ? offset : fmt::format("{} ? {} : 0", valid, offset))
                        : fmt::format("load<1>(args.tensor{} + ({}), {})[0]", at.input, offset, valid);
    line("{}{} = {};", lane_loop(traits_[index].by_lane), name(index), element);
  }

  void assign(int index) {
    if (code_[index].op == ScalarOp::load) return load(index);
    line("{}{} = {};", lane_loop(traits_[index].by_lane), name(index),
         scalars_->expression(index, arguments_of(index), is_real(index)));
  }

  // Computes what `targets` still need, and then writes `use`: inside the loop over steps if `in_steps`.
  void compute(const std::vector<int>& targets, bool in_steps, const std::function<void()>& use) {
    std::vector<bool> needed(code_.size());
    for (const int target : targets) needed[target] = true;
    for (int index = map_.program.result(); index >= 0; --index) {
      needed[index] = needed[index] && !traits_[index].available;
      for (const int argument : code_[index].args) needed[argument] = needed[argument] || needed[index];
    }
    for (int index = 0; index < std::ssize(code_); ++index) {
      if (!needed[index] || (traits_[index].by_step && !is_kept(index))) continue;
      declare(index);
      if (!traits_[index].by_step) assign(index);
      traits_[index].available = true;
    }
    if (in_steps) begin_steps();
    for (int index = 0; index < std::ssize(code_); ++index) {
      if (!needed[index] || !traits_[index].by_step) continue;
      if (!is_kept(index)) declare(index);
      assign(index);
    }
    use();
    if (in_steps) line("}}");
  }

  // While the kernel before still runs, where that hides a latency that counts: it costs registers.
  void load_weights() {
    constexpr std::int64_t kThreadsWithManyRegisters = 512;  // That a multiprocessor runs at once.
    if (schedule_.blocks().typical() * schedule_.threads > kThreadsWithManyRegisters * processors_) return;
    std::vector<int> weights;
    bool in_steps = false;
    for (int index = 0; index < std::ssize(code_); ++index) {
      const Traits& traits = traits_[index];
      if (code_[index].op != ScalarOp::load || !traits.is_static || !operands_[code_[index].input].stored)
        continue;
      if (traits.by_step && !is_kept(index)) continue;
      weights.push_back(index);
      in_steps = in_steps || traits.by_step;
    }
    is_loading_weights_ = true;
    compute(weights, in_steps, [] {});
    is_loading_weights_ = false;
  }

  // Before any store, behind which a load would have to wait.
  void load_all_steps() {
    std::vector<int> loads;
    for (int index = 0; index < std::ssize(code_); ++index) {
      if (code_[index].op == ScalarOp::load) loads.push_back(index);
    }
    compute(loads, true, [] {});
  }

  void reduce(int level) {
    std::vector<int> reductions;
    std::vector<int> terms;
    for (int index = 0; index < std::ssize(code_); ++index) {
      if (!is_reduction(code_[index].op) || traits_[index].level != level) continue;
      reductions.push_back(index);
      terms.push_back(code_[index].args[0]);
      line("Lanes<{}, {}> sums{};", code_[index].type, schedule_.lanes, index);
      line("{}sums{}[l] = {};", lane_loop(), index, identity_expression(code_[index].op, code_[index].type));
    }
    const auto combiner = [&](int index) {
      return fmt::format("op::{}", name_of(combiner_of(code_[index].op)));
    };
    compute(terms, true, [&] {
      for (const int index : reductions) {
        // A condition around the combiner would become a branch, behind which the loads wait for each other.
        // An inactive row may sum anything, since it is not stored.
        line("{0}sums{1}[l] = {2}(sums{1}[l], in_row ? {3} : {4});", lane_loop(), index, combiner(index),
             name(code_[index].args[0]), identity_expression(code_[index].op, code_[index].type));
      }
    });

    for (const int index : reductions) {
      const Instruction& at = code_[index];
      const std::string identity = identity_expression(at.op, at.type);
      if (lanes_are_reduced()) {
        line("Lanes<{}, 1> v{}{{{}}};", at.type, index, identity);
        line("{0}v{1}[0] = {2}(v{1}[0], sums{1}[l]);", lane_loop(), index, combiner(index));
      } else {
        line("auto v{0} = sums{0};", index);
      }
      line("reduce_group<{0}, {1}, {2}>(v{3}, {4}, []({5} a, {5} b) {{ return {6}(a, b); }});",
           schedule_.members, schedule_.member_stride, schedule_.threads, index, identity, at.type,
           combiner(index));
      traits_[index].available = true;
    }
  }

  void store_results(bool one_per_row) {
    std::vector<size_t> results;
    std::vector<int> values;
    for (size_t i = 0; i < stores_.size(); ++i) {
      if (map_.stores[i].one_per_row != one_per_row) continue;
      results.push_back(i);
      values.push_back(stores_[i].instruction);
    }
    if (results.empty()) return;
    if (shift_) values.insert(values.end(), {shift_->offset, shift_->condition});
    const bool in_steps = has_steps() && !one_per_row;
    compute(values, in_steps, [&] {
      for (const size_t result : results) store(stores_[result].instruction, output_of(result), in_steps);
    });
  }

  void store(int result, size_t operand, bool in_steps) {
    std::string address = fmt::format("args.tensor{0} + {1}{0}", operand, in_steps ? "at" : "row");
    std::string valid = in_steps ? "inside" : "active && member == 0";
    if (shift_) {
      address += " + " + name(shift_->offset);
      valid += " && " + name(shift_->condition);
    }
    const bool shifts_lanes_apart = shift_ && traits_[shift_->condition].by_lane;
    const bool is_single = !in_steps && lanes_are_reduced();
    line("{{");
    line("{} results[{}];", code_[result].type, schedule_.lanes);
    line("{}results[l] = {};", lane_loop(), name(result));
    if (is_single || (schedule_.is_packed[operand] && !shifts_lanes_apart)) {
      line("store<{}>({}, results, {});", is_single ? 1 : schedule_.lanes, address, valid);
    } else {
      line("{}store<1>({} + l * {}, results + l, {});", lane_loop(), address, size(lane_stride(operand)),
           valid);
    }
    line("}}");
  }

  const std::vector<Instruction>& code_;
  const Map& map_;
  std::span<const Operand> operands_;
  const RegionSchedule& schedule_;
  std::optional<StoreShift> shift_;
  KernelBuilder kernel_;
  std::string offset_type_;
  std::vector<StoreWriter> stores_;
  std::optional<ScalarWriter> scalars_;
  int processors_;
  std::vector<Traits> traits_;
  std::string text_;
  bool is_loading_weights_ = false;
};

}  // namespace

void emit_region(const Emitter& emitter, const Map& map, std::span<const Operand> inputs,
                 std::span<const Operand> outputs, std::optional<StoreShift> shift) {
  std::vector<Operand> operands(inputs.begin(), inputs.end());
  operands.insert(operands.end(), outputs.rbegin(), outputs.rend());
  std::vector<Choice> choices;
  if (std::optional<Choice> tiled = shift ? std::nullopt : transposing_copy(emitter, map, operands))
    choices.push_back(std::move(*tiled));
  for (const RegionSchedule& schedule : schedule_region(map, operands, emitter.target)) {
    if (!choices.empty() && provably(choices.back().guard)) break;
    choices.push_back({.guard = schedule.guard,
                       .candidates = {RegionWriter(emitter, map, operands, schedule, shift).write()}});
  }
  if (shift) return emitter.add_step("map + update", std::move(choices));
  emitter.add_step(map.program.is_copy() ? "copy" : step_name("map", &map), std::move(choices));
}

// Each further result costs registers, and seldom is there more than one.
extern const Family kRegionFamily{
    {.most_results = 3, .shifts_stores = true}, is_a<Map>, [](const Emitter& emitter, const Task& task) {
      emit_region(emitter, *task.as<Map>(), task.inputs, task.outputs, task.shift);
    }};

}  // namespace ingot::cuda
