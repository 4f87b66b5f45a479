#include "trtexec/log.h"

#include <cstdio>
#include <ctime>

#include "notation/notation.h"

namespace ingot::trtexec {

void log(char severity, std::string_view message) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  char stamp[32];
  std::strftime(stamp, sizeof stamp, "%m/%d/%Y-%H:%M:%S", localtime_r(&now, &local));
  std::FILE* stream = severity == 'W' || severity == 'E' ? stderr : stdout;
  for (const std::string& line : notation::split(std::string(message) + "\n", '\n'))
    fmt::print(stream, "[{}] [{}] {}\n", stamp, severity, line);
  std::fflush(stream);
}

}  // namespace ingot::trtexec
