// Reading a Dim: evaluation, printing and compilation.
#include "shape/dim.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "ingot/text.h"
#include "shape/polynomial.h"

namespace ingot {
namespace {

std::string real_text(const Dim& bits) {
  return bits.is_constant() ? fmt::format("{}", std::bit_cast<double>(bits.value())) : to_string(bits);
}

std::string to_string(const Atom& atom) {
  switch (atom.op) {
    case ShapeOp::symbol: return atom.symbol->name;
    case ShapeOp::floor_div: return fmt::format("div({}, {})", atom.a, atom.b);
    case ShapeOp::min: return fmt::format("min({}, {})", atom.a, atom.b);
    case ShapeOp::max: return fmt::format("max({}, {})", atom.a, atom.b);
    case ShapeOp::broadcast: return fmt::format("broadcast({}, {})", atom.a, atom.b);
    case ShapeOp::equal: return fmt::format("({} == {})", atom.a, atom.b);
    case ShapeOp::to_real: return fmt::format("real({})", atom.a);
    case ShapeOp::real_add: return fmt::format("real_add({}, {})", real_text(atom.a), real_text(atom.b));
    case ShapeOp::real_mul: return fmt::format("real_mul({}, {})", real_text(atom.a), real_text(atom.b));
    case ShapeOp::real_div: return fmt::format("real_div({}, {})", real_text(atom.a), real_text(atom.b));
    case ShapeOp::to_f32: return fmt::format("f32({})", atom.a);
    case ShapeOp::floor: return fmt::format("floor({})", atom.a);
    default: return fmt::format("({} < {})", atom.a, atom.b);
  }
}

// Printed expressions are the keys by which equal nodes merge, so a name must not read as an expression.
std::string plain_name(std::string name) {
  constexpr std::size_t kLongest = 256;
  name = printable(name.substr(0, kLongest));
  const auto is_special = [](char c) {
    return std::string_view(" +-*(),<=[]{};").find(c) != std::string_view::npos;
  };
  std::replace_if(name.begin(), name.end(), is_special, '_');
  if (name.empty() || (name[0] >= '0' && name[0] <= '9')) name.insert(name.begin(), '_');
  return name;
}

}  // namespace

std::int64_t Dim::value() const {
  if (!is_constant()) fail(Code::unsupported, "the size {} must be known while building", *this);
  return constant_;
}

const Symbol* Dim::as_symbol() const {
  const Atom* atom = Polynomial::as_atom(*this, ShapeOp::symbol);
  return atom != nullptr ? atom->symbol.get() : nullptr;
}

std::int64_t Dim::evaluate(const std::function<std::int64_t(const Symbol&)>& value_of) const {
  std::int64_t total = constant_;
  for (const Term& term : Polynomial::terms(*this)) {
    std::int64_t value = term.coefficient;
    for (const AtomPointer& atom : term.factors) {
      const std::int64_t factor =
          atom->symbol ? value_of(*atom->symbol)
                       : apply(atom->op, atom->a.evaluate(value_of), atom->b.evaluate(value_of));
      value = apply(ShapeOp::mul, value, factor);
    }
    total = apply(ShapeOp::add, total, value);
  }
  return total;
}

std::int64_t Dim::evaluate(std::span<const std::int64_t> symbols) const {
  return evaluate([&](const Symbol& symbol) {
    INGOT_ASSERT(symbol.id < std::ssize(symbols));
    return symbols[symbol.id];
  });
}

std::int64_t Dim::typical() const {
  return evaluate([](const Symbol& symbol) { return symbol.hints.front().opt; });
}

void Dim::for_each_symbol(const std::function<void(const Symbol&)>& visit) const {
  evaluate([&](const Symbol& symbol) {
    visit(symbol);
    return 1;
  });
}

std::string to_string(const Dim& dim) {
  std::string text;
  for (const Term& term : Polynomial::all_terms(dim)) {
    std::string piece = std::to_string(term.coefficient);
    const bool negative = term.coefficient < 0;
    if (negative) piece.erase(0, 1);
    for (const AtomPointer& atom : term.factors) {
      piece = piece == "1" ? to_string(*atom) : piece + "*" + to_string(*atom);
    }
    if (!text.empty()) text += negative ? " - " : " + ";
    if (text.empty() && negative) text += '-';
    text += piece;
  }
  return text.empty() ? "0" : text;
}

bool all_constant(std::span<const Dim> dims) {
  return std::all_of(dims.begin(), dims.end(), [](const Dim& dim) { return dim.is_constant(); });
}

Dims to_dims(std::span<const std::int64_t> values) { return {values.begin(), values.end()}; }

std::vector<std::int64_t> values_of(std::span<const Dim> dims) {
  std::vector<std::int64_t> values;
  for (const Dim& dim : dims) values.push_back(dim.value());
  return values;
}

std::vector<std::int64_t> evaluate(std::span<const Dim> dims, std::span<const std::int64_t> symbols) {
  std::vector<std::int64_t> values;
  for (const Dim& dim : dims) values.push_back(dim.evaluate(symbols));
  return values;
}

Slot compile_dim(const Dim& dim, const std::function<Slot(const ShapeInstruction&)>& emit) {
  const auto combine = [&](ShapeOp op, std::optional<Slot>& total, Slot next) {
    total = total ? emit({op, *total, next}) : next;
  };
  std::optional<Slot> sum;
  for (const Term& term : Polynomial::all_terms(dim)) {
    std::optional<Slot> value;
    for (const AtomPointer& atom : term.factors) {
      const Slot factor = atom->symbol
                              ? emit({ShapeOp::symbol, atom->symbol->id})
                              : emit({atom->op, compile_dim(atom->a, emit), compile_dim(atom->b, emit)});
      combine(ShapeOp::mul, value, factor);
    }
    if (!value || term.coefficient != 1)
      combine(ShapeOp::mul, value, emit({ShapeOp::constant, term.coefficient}));
    combine(ShapeOp::add, sum, *value);
  }
  return sum ? *sum : emit({ShapeOp::constant, 0});
}

Dim SymbolTable::declare(std::string name, std::vector<SizeHint> hints, bool is_size) {
  name = plain_name(std::move(name));
  while (!names_.insert(name).second) name += fmt::format("_{}", size());
  if (hints.empty()) hints.emplace_back();
  symbols_.push_back(
      std::make_shared<const Symbol>(Symbol{size(), std::move(name), is_size, std::move(hints)}));
  return Dim(symbols_.back());
}

}  // namespace ingot
