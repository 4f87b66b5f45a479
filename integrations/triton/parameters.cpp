#include "parameters.h"

#include <charconv>
#include <limits>

#include "notation/notation.h"

namespace ingot::triton {
namespace {

template <class Number>
Number parse_number(const std::string& what, const std::string& given, const char* kind) {
  const std::string text = notation::trimmed(given);
  Number value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != text.data() + text.size())
    fail(Code::bad_argument, "{} is '{}', and not {}", what, given, kind);
  return value;
}

int parse_count(const std::string& what, const std::string& text) {
  const std::int64_t count = parse_integer(what, text);
  if (count < 0 || count > std::numeric_limits<int>::max())
    fail(Code::bad_argument, "{} is '{}', and not a count", what, text);
  return static_cast<int>(count);
}

bool parse_flag(const std::string& what, const std::string& text) {
  if (text == "1" || text == "true" || text == "True") return true;
  if (text == "0" || text == "false" || text == "False") return false;
  fail(Code::bad_argument, "{} is '{}', and neither true nor false", what, text);
}

// False if the key is not Ingot's. One that concerns a tensor is written "kind.tensor".
bool read_parameter(const std::string& key, const std::string& text, Parameters& parameters) {
  Options& options = parameters.options;
  const std::string kind = key.substr(0, key.find('.'));
  const std::string tensor = kind == key ? "" : key.substr(kind.size() + 1);
  if (key == "precision") {
    options.precision = text;
  } else if (key == "memory_limit") {
    options.memory_limit = text;
  } else if (key == "effort") {
    options.effort = parse_count(key, text);
  } else if (key == "threads") {
    parameters.threads = parse_count(key, text);
  } else if (key == "max_batch_size") {
    parameters.max_batch_size = parse_count(key, text);
  } else if (key == "independent_rows") {
    parameters.promises_independent_rows = parse_flag(key, text);
  } else if (kind == "shape") {
    options.profiles.resize(1);
    options.profiles[0][tensor] = notation::parse_shape(text);
  } else if (kind == "input_format") {
    options.input_formats[tensor] = text;
  } else if (kind == "output_format") {
    options.output_formats[tensor] = text;
  } else if (kind == "state") {
    options.state[tensor] = text;
  } else if (kind == "pad_value") {
    parameters.pad_values[tensor] = text;
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::int64_t parse_integer(const std::string& what, const std::string& text) {
  return parse_number<std::int64_t>(what, text, "an integer");
}

double parse_real(const std::string& what, const std::string& text) {
  return parse_number<double>(what, text, "a number");
}

Parameters parameters_of(const Json& configuration) {
  const std::string model = configuration.at("name");
  Parameters parameters;
  parameters.options.log = [model](Verbosity verbosity, std::string_view message) {
    log(verbosity == Verbosity::note ? TRITONSERVER_LOG_INFO : TRITONSERVER_LOG_VERBOSE,
        fmt::format("{}: {}", model, message));
  };
  const Json given = configuration.value("parameters", Json::object());
  for (const auto& [key, value] : given.items()) {
    // A configuration may also hold parameters for the server, and notes for its clients.
    if (!read_parameter(key, value.value("string_value", ""), parameters))
      log(TRITONSERVER_LOG_WARN, fmt::format("{}: Ingot has no parameter '{}'", model, key));
  }
  return parameters;
}

}  // namespace ingot::triton
