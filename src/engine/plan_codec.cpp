#include "engine/plan_codec.h"

#include "engine/plan_generated.h"
#include "engine/tables.h"

namespace ingot::engine {
namespace {

// Each kind of table is written and read side by side. The operands of a call are evaluated in no fixed
// order, which moves tables about in the buffer but does not change what they say.

auto put_bytes(Builder& b, const plan::Bytes& bytes) {
  return b.CreateVector(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
}
plan::Bytes get_bytes(const flatbuffers::Vector<std::uint8_t>* bytes) {
  const auto* begin = reinterpret_cast<const std::byte*>(bytes->data());
  return {begin, begin + bytes->size()};
}

fb::Address put_address(const plan::Address& address) { return {address.buffer, address.byte_offset}; }
plan::Address get_address(const fb::Address* address) { return {address->buffer(), address->byte_offset()}; }

fb::ShapeInstruction put_instruction(const ShapeInstruction& instruction) {
  return {instruction.a, instruction.b, static_cast<std::uint8_t>(instruction.op)};
}
ShapeInstruction get_instruction(const fb::ShapeInstruction* instruction) {
  return {static_cast<ShapeOp>(instruction->op()), instruction->a(), instruction->b()};
}

fb::Buffer put_buffer(const plan::Buffer& buffer) {
  return {buffer.index,      buffer.bytes,     buffer.stage,
          buffer.first_step, buffer.last_step, static_cast<std::uint8_t>(buffer.kind),
          buffer.scratch};
}
plan::Buffer get_buffer(const fb::Buffer* buffer) {
  return {static_cast<plan::Buffer::Kind>(buffer->kind()),
          buffer->index(),
          buffer->bytes(),
          buffer->stage(),
          buffer->first_step(),
          buffer->last_step(),
          buffer->scratch()};
}

auto put_launch(Builder& b, const plan::Launch& launch) {
  return fb::CreateLaunch(b, launch.guard, b.CreateSharedString(launch.kernel), launch.code,
                          b.CreateVectorOfStructs(converted(launch.addresses, put_address)),
                          b.CreateVector(launch.sizes), put_bytes(b, launch.config),
                          b.CreateSharedString(launch.problem));
}
plan::Launch get_launch(const fb::Launch* launch) {
  return {launch->guard(),
          launch->kernel()->str(),
          launch->code(),
          converted(*launch->addresses(), get_address),
          get_numbers(launch->sizes()),
          get_bytes(launch->config()),
          launch->problem()->str()};
}

auto put_step(Builder& b, const plan::Step& step) {
  return fb::CreateStep(b, b.CreateSharedString(step.name), put_strings(b, step.origins), step.flops,
                        step.bytes_moved, put_each(b, step.variants, put_launch),
                        b.CreateSharedString(step.precision), b.CreateSharedString(step.reason),
                        b.CreateVector(step.result_buffers), static_cast<std::uint8_t>(step.result_type),
                        b.CreateVector(step.result_shape), step.is_quantized);
}
plan::Step get_step(const fb::Step* step) {
  return {step->name()->str(),
          get_strings(step->origins()),
          step->flops(),
          step->bytes_moved(),
          converted(*step->variants(), get_launch),
          step->precision()->str(),
          step->reason()->str(),
          get_numbers(step->result_buffers()),
          static_cast<DType>(step->result_type()),
          get_numbers(step->result_shape()),
          step->is_quantized()};
}

auto put_port(Builder& b, const plan::Port& port) {
  const fb::Address address = put_address(port.address);
  return fb::CreatePort(b, b.CreateString(port.name), static_cast<std::uint8_t>(port.dtype),
                        b.CreateVector(port.shape), b.CreateVector(port.binds),
                        put_strings(b, port.shape_text), &address, port.updated_input, port.shares_symbol);
}
plan::Port get_port(const fb::Port* port) {
  return {port->name()->str(),
          static_cast<DType>(port->dtype()),
          get_numbers(port->shape()),
          get_numbers(port->binds()),
          get_strings(port->shape_text()),
          get_address(port->address()),
          port->updated_input(),
          port->shares_symbol()};
}

std::pair<fb::Control, flatbuffers::Offset<void>> put_control(Builder& b, const plan::Control& control) {
  if (const auto* read = std::get_if<plan::ReadBack>(&control)) {
    const fb::Address values = put_address(read->values);
    return {fb::Control_ReadBack, fb::CreateReadBack(b, &values, b.CreateVector(read->symbols)).Union()};
  }
  if (const auto* branch = std::get_if<plan::Branch>(&control)) {
    const auto table =
        fb::CreateBranch(b, branch->condition, branch->then_block, branch->else_block,
                         put_each(b, branch->arguments, put_port), put_each(b, branch->results, put_port));
    return {fb::Control_Branch, table.Union()};
  }
  if (const auto* repeat = std::get_if<plan::Repeat>(&control)) {
    const auto table = fb::CreateRepeat(
        b, repeat->limit, repeat->iteration_symbol, repeat->body, repeat->carried, repeat->has_condition,
        put_each(b, repeat->arguments, put_port), put_each(b, repeat->results, put_port));
    return {fb::Control_Repeat, table.Union()};
  }
  return {fb::Control_NONE, 0};
}
plan::Control get_control(const fb::Stage* stage) {
  if (const auto* read = stage->control_as_ReadBack()) {
    return plan::ReadBack{get_address(read->values()), get_numbers(read->symbols())};
  }
  if (const auto* branch = stage->control_as_Branch()) {
    return plan::Branch{branch->condition(), branch->then_block(), branch->else_block(),
                        converted(*branch->arguments(), get_port), converted(*branch->results(), get_port)};
  }
  if (const auto* repeat = stage->control_as_Repeat()) {
    return plan::Repeat{repeat->limit(),
                        repeat->iteration_symbol(),
                        repeat->body(),
                        repeat->carried(),
                        repeat->has_condition(),
                        converted(*repeat->arguments(), get_port),
                        converted(*repeat->results(), get_port)};
  }
  return {};
}

auto put_check(Builder& b, const plan::Check& check) {
  return fb::CreateCheck(b, check.holds, b.CreateString(check.message), b.CreateVector(check.values));
}
plan::Check get_check(const fb::Check* check) {
  return {check->holds(), check->message()->str(), get_numbers(check->values())};
}

auto put_stage(Builder& b, const plan::Stage& stage) {
  const auto [kind, control] = put_control(b, stage.control);
  return fb::CreateStage(b, stage.slots_end, put_each(b, stage.checks, put_check),
                         put_each(b, stage.steps, put_step), kind, control);
}
plan::Stage get_stage(const fb::Stage* stage) {
  return {stage->slots_end(), converted(*stage->checks(), get_check), converted(*stage->steps(), get_step),
          get_control(stage)};
}

auto put_block(Builder& b, const plan::Block& block) {
  return fb::CreateBlock(b, b.CreateVectorOfStructs(converted(block.shape_program, put_instruction)),
                         put_each(b, block.inputs, put_port), put_each(b, block.outputs, put_port),
                         b.CreateVectorOfStructs(converted(block.buffers, put_buffer)),
                         put_each(b, block.stages, put_stage));
}
plan::Block get_block(const fb::Block* block) {
  return {converted(aligned(block->shape_program()), get_instruction), converted(*block->inputs(), get_port),
          converted(*block->outputs(), get_port), converted(*block->buffers(), get_buffer),
          converted(*block->stages(), get_stage)};
}

auto put_symbol(Builder& b, const plan::SymbolInfo& symbol) {
  return fb::CreateSymbol(b, b.CreateString(symbol.name), b.CreateVector(symbol.min),
                          b.CreateVector(symbol.opt), b.CreateVector(symbol.max));
}
plan::SymbolInfo get_symbol(const fb::Symbol* symbol) {
  return {symbol->name()->str(), get_numbers(symbol->min()), get_numbers(symbol->opt()),
          get_numbers(symbol->max())};
}

auto put_cache(Builder& b, const plan::Cache& cache) {
  return fb::CreateCache(b, b.CreateString(cache.input), cache.axis,
                         static_cast<std::uint8_t>(cache.model_type), b.CreateSharedString(cache.lengths),
                         b.CreateSharedString(cache.bound), b.CreateSharedString(cache.grows_with),
                         cache.growth, put_strings(b, cache.padded_inputs));
}
plan::Cache get_cache(const fb::Cache* cache) {
  return {cache->input()->str(),
          cache->axis(),
          static_cast<DType>(cache->model_type()),
          cache->lengths()->str(),
          cache->bound()->str(),
          cache->grows_with()->str(),
          cache->growth(),
          get_strings(cache->padded_inputs())};
}

auto put_code(Builder& b, const plan::Bytes& code) { return fb::CreateCode(b, put_bytes(b, code)); }
plan::Bytes get_code(const fb::Code* code) { return get_bytes(code->bytes()); }

}  // namespace

plan::Bytes encode_plan(const plan::Plan& plan) {
  Builder b;
  return finish(
      b, fb::CreatePlan(b, b.CreateString(plan.target), put_each(b, plan.symbols, put_symbol),
                        put_each(b, plan.blocks, put_block), put_each(b, plan.code, put_code),
                        put_strings(b, plan.code_keys), b.CreateVector(plan.weight_bytes), plan.row_symbol,
                        plan.lean_symbol, plan.was_timed, put_strings(b, plan.faults), plan.code_release,
                        put_strings(b, plan.fusions), put_each(b, plan.caches, put_cache)));
}

plan::Plan decode_plan(std::span<const std::byte> bytes) {
  const auto& plan = verified_root<fb::Plan>(bytes);
  return {plan.target()->str(),
          converted(*plan.symbols(), get_symbol),
          converted(*plan.blocks(), get_block),
          converted(*plan.code(), get_code),
          get_strings(plan.code_keys()),
          get_numbers(plan.weight_bytes()),
          plan.row_symbol(),
          plan.lean_symbol(),
          plan.was_timed(),
          get_strings(plan.faults()),
          plan.code_release(),
          get_strings(plan.fusions()),
          converted(*plan.caches(), get_cache)};
}

}  // namespace ingot::engine
