#include "cpu/compile/chains.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

using Links = std::vector<Link>;

// So many instructions, with two arguments each, leave room for the source and the result.
constexpr int kLongestChain = kMostChainArguments / 2 - 1;

Links links_on_integers(Operation operation, int carried) {
  switch (operation) {
    case Operation::from_u8: return {Link::load_u8};
    case Operation::from_i8: return {Link::load_i8};
    case Operation::add: return {Link::add_integer};
    case Operation::sub: return carried == 0 ? Links{Link::subtract_integer} : Links{};
    case Operation::bit_and: return {Link::bit_and};
    case Operation::bit_xor: return {Link::bit_xor};
    case Operation::to_f32: return {Link::to_f32};
    case Operation::to_8_bits: return {Link::store_low_byte};
    default: return {};
  }
}

Link division_by(const Draft& divisor) {
  const bool is_moderate =
      divisor.is_number() && divisor.number() >= kSmallestDivisor && divisor.number() <= 1 / kSmallestDivisor;
  return is_moderate ? Link::divide_by_number : Link::divide;
}

// What does the work of an instruction whose argument number `carried` is in registers; or nothing.
Links links_for(const std::vector<Draft>& drafts, const Bytecode& code, int carried) {
  if (code.action != Action::compute) return {};
  if (code.lane == Lane::i32) return links_on_integers(code.operation, carried);
  if (code.lane != Lane::f32) return {};
  const auto only_if = [](bool holds, const Links& links) { return holds ? links : Links{}; };
  const auto other_is_number = [&] { return drafts[code.arguments[1 - carried]].is_number(); };
  switch (code.operation) {
    case Operation::add: return {Link::add};
    case Operation::sub: return {carried == 0 ? Link::subtract : Link::subtract_from};
    case Operation::mul: return {Link::multiply};
    case Operation::div: return only_if(carried == 0, {division_by(drafts[code.arguments[1]])});
    case Operation::multiply_add: return {carried < 2 ? Link::multiply_add : Link::add_product};
    case Operation::max: return only_if(other_is_number(), {Link::at_least});
    case Operation::min: return only_if(other_is_number(), {Link::at_most});
    case Operation::clamp: return only_if(carried == 0, {Link::at_least, Link::at_most});
    case Operation::round: return {Link::round};
    case Operation::saturate: return only_if(carried == 0, {Link::saturate});
    default: return {};
  }
}

bool widens_bytes(const Draft& draft) {
  return draft.computes(Operation::from_u8, Lane::i32) || draft.computes(Operation::from_i8, Lane::i32);
}

// The longest chain that can end in an instruction.
struct ChainEnd {
  int length = 0;
  int carried = 0;  // The argument that it continues, or at length 1 starts from.
};

std::vector<ChainEnd> find_chain_ends(const std::vector<Draft>& drafts, const Indices& live) {
  const std::vector<int> readers = count_readers(drafts, live);
  std::vector<ChainEnd> ends(drafts.size());
  for (const int i : live) {
    const Draft& draft = drafts[i];
    for (int carried = 0; carried < draft.code.argument_count; ++carried) {
      if (links_for(drafts, draft.code, carried).empty()) continue;
      const int before = draft.code.arguments[carried];
      // What varies along fewer axes is cheaper by itself.
      const bool continues = readers[before] == 1 && drafts[before].axes == draft.axes &&
                             ends[before].length < kLongestChain && !widens_bytes(draft);
      const int length = 1 + (continues ? ends[before].length : 0);
      if (length > ends[i].length) ends[i] = {length, carried};
    }
  }
  return ends;
}

// Appends the chain that ends in instruction `i`, and marks its members.
void append_links(const std::vector<Draft>& drafts, const std::vector<ChainEnd>& ends, int i, Draft& chain,
                  std::vector<bool>& is_member) {
  const Bytecode& code = drafts[i].code;
  const int before = code.arguments[ends[i].carried];
  is_member[i] = true;
  if (ends[i].length > 1) {
    append_links(drafts, ends, before, chain, is_member);
  } else {
    if (!widens_bytes(drafts[i])) chain.links.push_back(Link::load);
    chain.link_arguments.push_back(before);
  }
  for (const Link link : links_for(drafts, code, ends[i].carried)) chain.links.push_back(link);
  for (int argument = 0; argument < code.argument_count; ++argument) {
    if (argument != ends[i].carried) chain.link_arguments.push_back(code.arguments[argument]);
  }
}

void end_with_store(const std::vector<Draft>& drafts, Draft& chain) {
  Links& links = chain.links;
  if (links.back() != Link::store_low_byte) return links.push_back(Link::store);
  Indices& arguments = chain.link_arguments;
  if (links.end()[-2] != Link::saturate || drafts[arguments.end()[-2]].number() != 0 ||
      drafts[arguments.back()].number() != 255) {
    return;
  }
  links.pop_back();
  links.back() = Link::store_saturated_u8;
  arguments.resize(arguments.size() - 2);
}

}  // namespace

void form_chains(std::vector<Draft>& drafts, const Indices& live) {
  const std::vector<ChainEnd> ends = find_chain_ends(drafts, live);
  std::vector<bool> is_member(drafts.size(), false);
  for (auto i = live.rbegin(); i != live.rend(); ++i) {
    // Alone, only a division is faster as a link.
    const bool divides = ends[*i].length == 1 && links_for(drafts, drafts[*i].code, ends[*i].carried) ==
                                                     Links{Link::divide_by_number};
    if (is_member[*i] || (ends[*i].length < 2 && !divides)) continue;
    Draft chain{.code = {.action = Action::chain, .element_bytes = drafts[*i].code.element_bytes},
                .axes = drafts[*i].axes};
    append_links(drafts, ends, *i, chain, is_member);
    end_with_store(drafts, chain);
    drafts[*i] = std::move(chain);
  }
}

}  // namespace ingot::cpu
