#include "trtexec/log.h"

#include <cstdio>
#include <ctime>

#include "notation/notation.h"

namespace ingot::trtexec {
namespace {

// A message may hold a model's names, which must not command the terminal.
std::string without_controls(std::string line) {
  for (std::size_t i = 0; i < line.size(); ++i) {
    const auto byte = static_cast<unsigned char>(line[i]);
    const bool is_second_set = i > 0 && line[i - 1] == '\xc2' && byte < 0xa0;  // U+0080 to U+009F.
    if (is_second_set) line[i - 1] = '?';
    if (is_second_set || (byte < ' ' && byte != '\t') || byte == 0x7f) line[i] = '?';
  }
  return line;
}

}  // namespace

void log(char severity, std::string_view message) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  char stamp[32];
  std::strftime(stamp, sizeof stamp, "%m/%d/%Y-%H:%M:%S", localtime_r(&now, &local));
  std::FILE* stream = severity == 'W' || severity == 'E' ? stderr : stdout;
  for (const std::string& line : notation::split(std::string(message) + "\n", '\n'))
    fmt::print(stream, "[{}] [{}] {}\n", stamp, severity, without_controls(line));
  std::fflush(stream);
}

}  // namespace ingot::trtexec
