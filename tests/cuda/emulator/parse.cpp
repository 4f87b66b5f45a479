// From PTX's text to a program. Functions do not recurse, so each has registers and local memory of its own.
#include <cctype>
#include <map>
#include <ranges>
#include <set>

#include "program.h"

namespace emulator {
namespace {

using Source = Program::Source;

class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { take(); }

  std::string_view peek() const { return next_; }
  const char* position() const { return next_.data(); }
  bool accept(std::string_view token) { return next_ == token && !take().empty(); }
  void expect(std::string_view token) {
    if (!accept(token)) throw Fault("PTX has '" + std::string(next_) + "' for '" + std::string(token) + "'");
  }
  Word number() {
    const bool is_negative = accept("-");
    const std::string text(take());
    const bool is_real = text.starts_with("0f") || text.starts_with("0d") || text.starts_with("0F");
    const Word value = is_real ? std::stoull(text.substr(2), nullptr, 16) : std::stoull(text, nullptr, 0);
    return is_negative ? -value : value;
  }

  std::string_view take() {
    while (!rest_.empty() && (std::isspace(rest_[0]) != 0 || rest_.starts_with("//")))
      rest_.remove_prefix(rest_[0] == '/' ? std::min(rest_.find('\n'), rest_.size()) : 1);
    std::size_t length = 0;
    while (length < rest_.size()) {
      const char letter = rest_[length];
      const bool is_scope = rest_.substr(length).starts_with("::");
      if (!is_scope && std::isalnum(letter) == 0 &&
          std::string_view("_$%.").find(letter) == std::string_view::npos)
        break;
      length += is_scope ? 2 : 1;
    }
    const std::string_view token = rest_.substr(0, std::max<std::size_t>(length, 1));
    rest_.remove_prefix(token.size());
    return std::exchange(next_, token);
  }

 private:
  std::string_view rest_;
  std::string_view next_;
};

struct Variable {
  std::string name;
  std::size_t bytes = 0;
  std::size_t element_bytes = 0;
  std::size_t alignment = 1;
};

struct Slot {
  int address;  // A register.
  std::size_t bytes;
};

struct Function {
  int label = 0;  // Registers.
  int return_address = 0;
  std::vector<Slot> results;
  std::vector<Slot> parameters;
};

struct Scope {
  std::map<std::string, int, std::less<>> names;
  std::map<std::string, int, std::less<>> labels;  // The instructions that they stand before.
  std::vector<std::pair<std::string, int>> jumps;  // A label, and the register that is to hold it.
};

Word place(std::size_t& used, const Variable& variable) {
  const std::size_t at = (used + variable.alignment - 1) / variable.alignment * variable.alignment;
  used = at + variable.bytes;
  return at;
}

class Parser {
 public:
  explicit Parser(std::string_view ptx) : tokens_(ptx), scopes_(1) {
    const std::pair<const char*, Source> specials[] = {
        {"%tid.x", Source::thread},   {"%laneid", Source::lane},     {"%ctaid.x", Source::block},
        {"%ntid.x", Source::threads}, {"%nctaid.x", Source::blocks}, {"%cluster_ctarank", Source::rank}};
    for (const auto& [name, source] : specials) scopes_[0].names[name] = preset(source);
    scopes_[0].names["_"] = program_.registers++;
  }

  Program parse() && {
    while (!tokens_.peek().empty()) {
      const std::string_view token = tokens_.take();
      if (token == ".entry") entry();
      if (token == ".func") function();
      if (token == ".shared") shared();
      if (token == ".global" || token == ".const") table();
    }
    place(program_.shared_bytes, {.alignment = dynamic_alignment_});
    return std::move(program_);
  }

 private:
  int preset(Source source, Word offset = 0) {
    program_.presets.push_back({program_.registers, source, offset});
    return program_.registers++;
  }

  int literal(Word value) {
    if (!literals_.contains(value)) literals_[value] = preset(Source::literal, value);
    return literals_[value];
  }

  // ---- Declarations

  Variable variable() {
    Variable result;
    if (tokens_.accept(".align")) result.alignment = tokens_.number();
    result.bytes = result.element_bytes = Type::named(tokens_.take().substr(1)).value().bytes();
    result.alignment = std::max(result.alignment, result.bytes);
    result.name = tokens_.take();
    if (tokens_.accept("[")) {
      result.bytes *= tokens_.peek() == "]" ? 0 : tokens_.number();
      tokens_.expect("]");
    }
    return result;
  }

  void shared() {
    const Variable declared = variable();
    const bool is_dynamic = declared.bytes == 0;
    if (is_dynamic) dynamic_alignment_ = std::max(dynamic_alignment_, declared.alignment);
    scopes_.back().names[declared.name] =
        is_dynamic ? preset(Source::dynamic_shared)
                   : preset(Source::shared, place(program_.shared_bytes, declared));
  }

  void table() {
    const Variable declared = variable();
    std::size_t used = program_.tables.size();
    Word at = place(used, declared);
    program_.tables.resize(used);
    scopes_.back().names[declared.name] = literal(kTableWindow + at);
    if (!tokens_.accept("=")) return;
    tokens_.accept("{");
    do {
      Word element = tokens_.number();
      for (std::size_t i = 0; i < declared.element_bytes; ++i, element >>= 8)
        program_.tables.at(at++) = static_cast<std::byte>(element);
    } while (tokens_.accept(","));
  }

  // A function's parameters are local too, and their names stand for generic addresses.
  Slot local(Word window) {
    const Variable declared = variable();
    const int address = preset(Source::literal, window + place(program_.local_bytes, declared));
    scopes_.back().names[declared.name] = address;
    slot_bytes_[address] = declared.bytes;
    return {address, declared.bytes};
  }

  void registers() {
    const bool is_predicate = tokens_.take() == ".pred";  // Any other is 64 bits wide.
    do {
      const std::string name(tokens_.take());
      if (!tokens_.accept("<")) {
        if (is_predicate) predicates_.insert(program_.registers);
        scopes_.back().names[name] = program_.registers++;
        continue;
      }
      // Few of the numbered ones are used, so each is made when it first is.
      tokens_.number();
      tokens_.expect(">");
    } while (tokens_.accept(","));
  }

  std::vector<Slot> parameter_list() {
    std::vector<Slot> slots;
    if (!tokens_.accept("(")) return slots;
    while (!tokens_.accept(")")) {
      tokens_.accept(",");
      tokens_.expect(".param");
      slots.push_back(local(kLocalWindow));
    }
    return slots;
  }

  Function& function_named(std::string_view name) {
    const auto [found, is_new] = functions_.try_emplace(std::string(name));
    if (is_new) found->second = {.label = program_.registers++, .return_address = program_.registers++};
    return found->second;
  }

  // A prototype's slots are those that calls fill, so the definition takes them over.
  void function() {
    scopes_.emplace_back();
    std::vector<Slot> results = parameter_list();
    Function& function = function_named(tokens_.take());
    std::vector<Slot> parameters = parameter_list();
    const auto keep_first = [&](std::vector<Slot>& kept, const std::vector<Slot>& fresh) {
      if (kept.empty()) kept = fresh;
      for (auto& [name, address] : scopes_.back().names) {
        const auto found = std::ranges::find(fresh, address, &Slot::address);
        if (found != fresh.end()) address = kept[found - fresh.begin()].address;
      }
    };
    keep_first(function.results, results);
    keep_first(function.parameters, parameters);
    if (tokens_.accept("{")) {
      program_.presets.push_back({function.label, Source::literal, program_.instructions.size()});
      body(function.return_address);
    }
    scopes_.pop_back();
  }

  void entry() {
    tokens_.take();
    tokens_.expect("(");
    while (!tokens_.accept(")")) {
      tokens_.accept(",");
      tokens_.expect(".param");
      const Variable declared = variable();
      scopes_.back().names[declared.name] =
          literal(kParameterWindow + place(program_.parameter_bytes, declared));
    }
    while (!tokens_.accept("{")) {
      const std::string_view directive = tokens_.take();
      if (directive == ".maxntid") program_.most_threads = tokens_.number();
      if (directive == ".reqnctapercluster") program_.cluster = tokens_.number();
    }
    program_.start = static_cast<int>(program_.instructions.size());
    body(Instruction::kNone);
  }

  // ---- Code

  void body(int return_address) {
    return_address_ = return_address;
    numbered_.clear();
    block();
    add({{"exit"}}, {.text = "the end"});
    if (!scopes_.back().jumps.empty()) throw Fault("PTX has no label " + scopes_.back().jumps[0].first);
  }

  void block() {
    scopes_.emplace_back();
    while (!tokens_.accept("}")) {
      if (tokens_.accept("{"))
        block();
      else if (tokens_.accept(".reg"))
        registers();
      else if (tokens_.accept(".shared"))
        shared();
      else if (tokens_.accept(".local"))
        local(0);
      else if (tokens_.accept(".param"))
        local(kLocalWindow);
      else if (tokens_.accept(".pragma"))
        skip_statement();
      else if (!tokens_.accept(";"))
        statement();
    }
    const Scope closed = std::move(scopes_.back());
    scopes_.pop_back();
    for (const auto& [label, target] : closed.jumps) {
      const auto found = closed.labels.find(label);
      if (found == closed.labels.end())
        scopes_.back().jumps.emplace_back(label, target);
      else
        program_.presets.push_back({target, Source::literal, static_cast<Word>(found->second)});
    }
  }

  void skip_statement() {
    while (tokens_.take() != ";") continue;
  }

  int label(std::string_view name) {
    scopes_.back().jumps.emplace_back(name, program_.registers);
    return program_.registers++;
  }

  int value() {
    if (tokens_.peek() == "-" || std::isdigit(tokens_.peek().at(0)) != 0) return literal(tokens_.number());
    const std::string name(tokens_.take());
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->names.find(name); found != scope->names.end()) return found->second;
    }
    if (name[0] != '%' || (std::isdigit(name.back()) == 0 && !name.starts_with("%SP")))
      throw Fault("PTX names " + name + ", which is not emulated");
    if (!numbered_.contains(name)) numbered_[name] = program_.registers++;
    return numbered_[name];
  }

  Operand operand() {
    Operand result{.is_negated = tokens_.accept("!")};
    const bool is_address = tokens_.accept("[");
    if (is_address) {
      result.registers.push_back(value());
      if (tokens_.accept("+")) result.offset = tokens_.number();
      tokens_.accept(",");
    }
    if (tokens_.accept("{")) {
      do result.registers.push_back(value());
      while (tokens_.accept(","));
      tokens_.expect("}");
    }
    if (result.registers.empty()) result.registers.push_back(value());
    if (tokens_.accept("|")) result.registers.push_back(value());
    if (is_address) tokens_.expect("]");
    result.is_predicate = predicates_.contains(result.registers[0]);
    return result;
  }

  void statement() {
    const char* begin = tokens_.position();
    Instruction instruction;
    if (tokens_.accept("@")) {
      instruction.is_guard_negated = tokens_.accept("!");
      instruction.guard = value();
    }
    const std::string_view opcode = tokens_.take();
    if (tokens_.accept(":")) {
      scopes_.back().labels[std::string(opcode)] = static_cast<int>(program_.instructions.size());
      return;
    }
    Statement parsed;
    for (const auto word : std::views::split(opcode, '.'))
      parsed.words.emplace_back(word.begin(), word.end());
    if (parsed.name() == "call") return call();
    if (parsed.name() == "bra") parsed.operands = {{{label(tokens_.take())}}};
    if (parsed.name() == "ret")
      parsed = return_address_ == Instruction::kNone ? Statement{{"exit"}}
                                                     : Statement{{"bra"}, {{{return_address_}}}};
    while (tokens_.peek() != ";") {
      parsed.operands.push_back(operand());
      tokens_.accept(",");
    }
    instruction.text.assign(begin, tokens_.position());
    add(parsed, std::move(instruction));
  }

  std::vector<int> argument_list() {
    std::vector<int> addresses;
    if (!tokens_.accept("(")) return addresses;
    while (!tokens_.accept(")")) {
      addresses.push_back(value());
      tokens_.accept(",");
    }
    tokens_.accept(",");
    return addresses;
  }

  void copy_slot(int to, int from, std::size_t bytes) {
    const int passing = program_.registers++;
    for (std::size_t at = 0; at < bytes; at += sizeof(std::uint32_t)) {
      add({{"ld", "b32"}, {{{passing}}, {{from}, at}}}, {});
      add({{"st", "b32"}, {{{to}, at}, {{passing}}}}, {});
    }
  }

  void call() {
    const std::vector<int> results = argument_list();
    const Function& function = function_named(tokens_.take());
    tokens_.accept(",");
    const std::vector<int> arguments = argument_list();
    for (std::size_t i = 0; i < arguments.size(); ++i)
      copy_slot(function.parameters.at(i).address, arguments[i], slot_bytes_[arguments[i]]);
    add({{"mov", "b32"}, {{{function.return_address}}, {{literal(program_.instructions.size() + 2)}}}}, {});
    add({{"bra"}, {{{function.label}}}}, {});
    for (std::size_t i = 0; i < results.size(); ++i)
      copy_slot(results[i], function.results.at(i).address, slot_bytes_[results[i]]);
  }

  void add(const Statement& parsed, Instruction instruction) {
    for (const auto bind : {bind_bits, bind_integers, bind_floats, bind_conversion, bind_memory,
                            bind_exchange, bind_control, bind_copy, bind_matrices}) {
      if (!instruction.action) instruction.action = bind(parsed);
    }
    if (!instruction.action) throw Fault("'" + instruction.text + "' is not emulated");
    const bool is_block_barrier = parsed.name().starts_with("bar") && !parsed.has("warp");
    if (parsed.has("aligned"))
      instruction.members = literal(~Word{0});
    else if (parsed.has("sync") && !is_block_barrier)
      instruction.members = parsed[parsed.size() - 1];
    program_.instructions.push_back(std::move(instruction));
  }

  Tokens tokens_;
  Program program_;
  std::vector<Scope> scopes_;
  std::map<std::string, int> numbered_;  // The registers of the function that is being read.
  std::map<Word, int> literals_;
  std::set<int> predicates_;
  std::map<int, std::size_t> slot_bytes_;
  std::map<std::string, Function> functions_;
  std::size_t dynamic_alignment_ = 1;
  int return_address_ = Instruction::kNone;
};

}  // namespace

Type Statement::type(int index) const {
  for (const std::string& word : words) {
    if (const std::optional<Type> found = Type::named(word); found && index-- == 0) return *found;
  }
  return {};
}

std::shared_ptr<const Program> parse(std::string_view ptx) {
  return std::make_shared<const Program>(Parser(ptx).parse());
}

std::size_t parameter_bytes(const Program& program) { return program.parameter_bytes; }
std::size_t static_shared_bytes(const Program& program) { return program.shared_bytes; }

}  // namespace emulator
