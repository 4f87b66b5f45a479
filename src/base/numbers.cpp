#include "base/numbers.h"

#include <cmath>
#include <sstream>

namespace ingot {

std::optional<std::vector<double>> read_numbers(const std::string& text) {
  std::vector<double> numbers;
  std::istringstream stream(text);
  stream.imbue(std::locale::classic());
  for (char joint = ','; joint == ',' || joint == '/';) {
    double number = 0;
    if (!(stream >> number)) break;
    if (joint == ',') {
      numbers.push_back(number);
    } else {
      numbers.back() /= number;
    }
    if (!std::isfinite(numbers.back())) break;
    if (!(stream >> joint)) return numbers;
  }
  return std::nullopt;
}

}  // namespace ingot
