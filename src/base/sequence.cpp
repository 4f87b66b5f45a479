#include "base/text.h"
#include "ingot/tensor.h"

namespace ingot {

std::string element_name(std::string_view sequence, std::size_t index) {
  return fmt::format("{}[{}]", sequence, index);
}

}  // namespace ingot
