#include "cpu/compile/assemble.h"

#include <algorithm>

#include "cpu/compile/chains.h"

namespace ingot::cpu {
namespace {

bool is_fixed(const Bytecode& code) { return code.action == Action::literal || code.action == Action::size; }
bool is_temporary(const Bytecode& code) {
  return code.action == Action::load || code.action == Action::gather || code.action == Action::compute ||
         code.action == Action::chain || code.action == Action::check;
}

// What must run on each tile to give the instructions marked in `needed`. Other reductions are complete by
// then, unless `whole_row`.
Indices instructions_for(const std::vector<Draft>& drafts, std::vector<bool> needed, bool whole_row) {
  Indices pass;
  for (auto i = static_cast<std::int32_t>(drafts.size()) - 1; i >= 0; --i) {
    if (!needed[i] || is_fixed(drafts[i].code)) continue;
    pass.push_back(i);
    for (const int operand : drafts[i].operands()) {
      if (whole_row || drafts[operand].code.action != Action::reduce) needed[operand] = true;
    }
  }
  std::reverse(pass.begin(), pass.end());
  return pass;
}

// Marks what is later rounded to a whole number or compared. A last bit may decide that, so such a value is
// computed just as it is written.
std::vector<bool> find_delicate(const std::vector<Draft>& drafts, const Indices& live) {
  using enum Operation;
  constexpr Operation kSteps[] = {floor, ceil, round, to_i32, to_i64, to_u64, equal, less, less_equal};
  std::vector<bool> delicate(drafts.size(), false);
  for (auto i = live.rbegin(); i != live.rend(); ++i) {
    const auto is_it = [&](Operation step) { return drafts[*i].computes(step); };
    if (!delicate[*i] && std::none_of(std::begin(kSteps), std::end(kSteps), is_it)) continue;
    for (const int operand : drafts[*i].operands()) delicate[operand] = true;
  }
  return delicate;
}

// Each loop is a pass over the tile, so a product and a sum, or two bounds, become one.
void merge_loops(std::vector<Draft>& drafts, const Indices& live) {
  const std::vector<int> readers = count_readers(drafts, live);
  const std::vector<bool> delicate = find_delicate(drafts, live);
  for (const int i : live) {
    Bytecode& code = drafts[i].code;
    for (int side = 0; side < 2 && code.argument_count == 2; ++side) {
      if (readers[code.arguments[side]] != 1) continue;
      const Draft& inner = drafts[code.arguments[side]];
      const int other = code.arguments[1 - side];
      if (drafts[i].computes(Operation::add) && inner.computes(Operation::mul) && !delicate[i]) {
        code.operation = Operation::multiply_add;
      } else if (drafts[i].computes(Operation::min) && inner.computes(Operation::max) &&
                 drafts[other].is_number() && drafts[inner.code.arguments[1]].is_number()) {
        code.operation = Operation::clamp;
      } else {
        continue;
      }
      code.arguments = {inner.code.arguments[0], inner.code.arguments[1], other};
      code.argument_count = 3;
    }
  }
}

// Each reduction goes in the first pass after those that it depends on, and the store after them all.
std::vector<Indices> plan_passes(const std::vector<Draft>& drafts, const Indices& live) {
  std::vector<int> passes_before(drafts.size(), 0);
  std::vector<std::vector<bool>> goals;
  for (const int i : live) {
    for (const int operand : drafts[i].operands()) {
      passes_before[i] = std::max(passes_before[i], passes_before[operand]);
    }
    const Action action = drafts[i].code.action;
    if (action != Action::reduce && action != Action::store) continue;
    const int pass = passes_before[i]++;
    if (pass == static_cast<int>(goals.size())) goals.emplace_back(drafts.size(), false);
    goals[pass][i] = true;
  }
  std::vector<Indices> passes;
  passes.reserve(goals.size());
  for (std::vector<bool>& goal : goals) passes.push_back(instructions_for(drafts, std::move(goal), false));
  return passes;
}

// Every pass runs a subset of `live` in the same order, so one assignment serves them all. Returns the count.
int assign_registers(std::vector<Draft>& drafts, const Indices& live) {
  std::vector<int> readers = count_readers(drafts, live);
  const int stored = drafts.back().code.arguments[0];
  drafts[stored].code.is_stored = readers[stored] == 1;

  int count = 0;
  Indices free;
  for (const int i : live) {
    Bytecode& code = drafts[i].code;
    if (code.action == Action::reduce) {
      code.result_register = count++;
      code.bank_register = count++;
    } else if (is_temporary(code)) {
      if (free.empty()) free.push_back(count++);
      code.result_register = free.back();
      free.pop_back();
    }
    for (const int operand : drafts[i].operands()) {
      const Bytecode& read = drafts[operand].code;
      if (--readers[operand] == 0 && is_temporary(read)) free.push_back(read.result_register);
    }
  }
  return count;
}

int cost_of(const Draft& draft) {
  const Bytecode& code = draft.code;
  constexpr int kFunction = 12;
  constexpr int kNotVectorised = 8;
  if (code.action == Action::gather) return kNotVectorised;
  if (code.action == Action::chain) return static_cast<int>(draft.links.size()) / 2;
  if (code.action != Action::compute) return 1;
  const bool is_function = (code.operation >= Operation::sqrt && code.operation <= Operation::gelu_tanh) ||
                           code.operation == Operation::pow;
  return (is_function ? kFunction : 1) * (bytes_of(code.lane) <= 4 ? 1 : kNotVectorised);
}

}  // namespace

BytecodeProgram assemble(std::vector<Draft> drafts, LaunchWriter& launch) {
  std::vector<bool> store(drafts.size() - 1, false);
  store.push_back(true);
  merge_loops(drafts, instructions_for(drafts, store, true));
  form_chains(drafts, instructions_for(drafts, store, true));
  const Indices live = instructions_for(drafts, store, true);

  BytecodeProgram program;
  program.registers = assign_registers(drafts, live);
  for (const int i : live) program.cost += cost_of(drafts[i]);
  program.whole = launch.list(live);

  std::vector<Pass> passes;
  for (const Indices& pass : plan_passes(drafts, live)) passes.push_back(launch.list(pass));
  program.passes = launch.list(passes);

  std::vector<Bytecode> code;
  for (Draft& draft : drafts) {
    draft.code.indices = launch.list(draft.indices);
    draft.code.links = launch.list(draft.links);
    draft.code.link_arguments = launch.list(draft.link_arguments);
    code.push_back(draft.code);
  }
  program.code = launch.list(code);
  return program;
}

}  // namespace ingot::cpu
