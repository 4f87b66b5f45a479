#include "engine/file_name.h"

#include <cctype>

#include "base/error.h"

namespace ingot::engine {

bool is_named_as_model(const std::filesystem::path& path) {
  std::string extension = path.extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension == ".onnx" || extension == ".prototxt" || extension == ".caffemodel";
}

void check_name_for_engine(const std::filesystem::path& path) {
  if (is_named_as_model(path))
    fail(Code::bad_argument, "'{}' is a model's name; end an engine's with .engine", path.string());
}

}  // namespace ingot::engine
