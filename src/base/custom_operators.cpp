#include "base/custom_operators.h"
#include "base/mutex.h"

#include <dlfcn.h>

#include <cstring>

namespace ingot {
namespace {

struct OperatorRegistry {
  BriefMutex mutex;
  std::map<std::string, OperatorFactory> factories;

  OperatorFactory find(const std::string& name) {
    const std::scoped_lock lock(mutex);
    const auto found = factories.find(name);
    return found == factories.end() ? nullptr : found->second;
  }
};

// Never destroyed: at exit, the code of a factory may be gone already.
OperatorRegistry& operator_registry() {
  static auto* const registry = new OperatorRegistry;
  return *registry;
}

// A recipe is a row of lists, each its length in bytes and then its elements.
struct ListWriter {
  std::vector<std::byte> bytes;

  void put(const void* data, std::uint64_t size) {
    for (const auto part : {std::as_bytes(std::span(&size, 1)), {static_cast<const std::byte*>(data), size}})
      bytes.insert(bytes.end(), part.begin(), part.end());
  }
  template <class List>
  void put(const List& list) {
    put(list.data(), list.size() * sizeof(list[0]));
  }
  void put_number(std::int64_t number) { put(&number, sizeof number); }
};

struct ListReader {
  std::span<const std::byte> rest;

  std::span<const std::byte> take(std::uint64_t size) {
    if (size > rest.size()) fail(Code::bad_engine, "the state of a custom operator is damaged");
    return std::exchange(rest, rest.subspan(size)).first(size);
  }
  template <class List>
  List get() {
    std::uint64_t size = 0;
    std::memcpy(&size, take(sizeof size).data(), sizeof size);
    const std::span<const std::byte> bytes = take(size);
    List list(size / sizeof(typename List::value_type), {});
    if (!list.empty()) std::memcpy(list.data(), bytes.data(), list.size() * sizeof(list[0]));
    return list;
  }
  std::int64_t get_number() { return get<Shape>().at(0); }
};

void put_attribute(ListWriter& writer, const Attribute& attribute) {
  writer.put_number(attribute.is_list ? 1 : 0);
  writer.put(attribute.integers);
  writer.put(attribute.reals);
  writer.put_number(std::ssize(attribute.texts));
  for (const std::string& text : attribute.texts) writer.put(text);
  writer.put_number(std::ssize(attribute.tensors));
  for (const Tensor& tensor : attribute.tensors) {
    std::size_t bytes = size_of(tensor.dtype);
    for (const std::int64_t size : tensor.shape) bytes *= size;
    writer.put(tensor.data, bytes);
    writer.put_number(static_cast<std::int64_t>(tensor.dtype));
    writer.put(tensor.shape);
  }
}

Attribute get_attribute(ListReader& reader) {
  Attribute attribute;
  attribute.is_list = reader.get_number() != 0;
  attribute.integers = reader.get<Shape>();
  attribute.reals = reader.get<std::vector<float>>();
  for (std::int64_t left = reader.get_number(); left > 0; --left)
    attribute.texts.push_back(reader.get<std::string>());
  for (std::int64_t left = reader.get_number(); left > 0; --left) {
    const auto elements = std::make_shared<std::vector<std::byte>>(reader.get<std::vector<std::byte>>());
    const auto dtype = static_cast<DType>(reader.get_number());
    attribute.tensors.emplace_back(TensorView(elements->data(), dtype, reader.get<Shape>(), Location::host),
                                   elements);
  }
  return attribute;
}

// What operator.h left in the library that defines `function`, or null.
const int* release_beside(const void* function) {
  Dl_info of_function = {};
  if (dladdr(function, &of_function) == 0) return nullptr;
  void* const library = dlopen(of_function.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  const void* const release = dlsym(library, "compiled_for_ingot");
  // dlsym also searches the library's dependencies.
  Dl_info of_release = {};
  const bool is_own = dladdr(release, &of_release) != 0 && of_release.dli_fbase == of_function.dli_fbase;
  return is_own ? static_cast<const int*>(release) : nullptr;
}

void check_release(const void* function, const std::filesystem::path& library) {
  const int* const release = release_beside(function);
  if (release == nullptr) {
    fail(
        Code::unsupported,
        "'{}' does not say which release of Ingot it is for; compile it again with ingot/operator.h, and let "
        "it export `compiled_for_ingot`",
        library.string());
  }
  // Not against this program's own `compiled_for_ingot`, which a library's may have replaced.
  const int major = *release / 1000;
  const int minor = *release % 1000;
  if (major != INGOT_VERSION_MAJOR || minor != INGOT_VERSION_MINOR) {
    fail(Code::unsupported, "'{}' was compiled for Ingot {}.{}, and this is {}.{}; compile it again",
         library.string(), major, minor, INGOT_VERSION_MAJOR, INGOT_VERSION_MINOR);
  }
}

}  // namespace

void register_operator(const std::string& name, OperatorFactory factory) {
  OperatorRegistry& registry = operator_registry();
  const std::scoped_lock lock(registry.mutex);
  std::swap(registry.factories[name], factory);  // The old one is destroyed outside the lock.
}

void load_operators(const std::filesystem::path& library) {
  void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail(Code::io, "cannot load operators: {}", dlerror());
  void* const list = dlsym(handle, "ingot_operators");
  if (list == nullptr) return;
  check_release(list, library);
  std::map<std::string, OperatorFactory> operators;
  reinterpret_cast<decltype(&ingot_operators)>(list)(operators);
  for (auto& [name, factory] : operators) register_operator(name, std::move(factory));
}

bool has_custom_operator(const std::string& name) { return operator_registry().find(name) != nullptr; }

void OperatorRecipe::check_registered() const {
  if (has_custom_operator(name)) return;
  fail(Code::unsupported,
       "the engine has the custom operator '{}', which this process has not registered; load its library "
       "first",
       name);
}

std::unique_ptr<CustomOperator> OperatorRecipe::create() const {
  check_registered();
  std::unique_ptr<CustomOperator> made;
  call_operator(name, [&] { made = operator_registry().find(name)(attributes); });
  if (!made) fail(Code::bad_argument, "the factory of the custom operator '{}' made nothing", name);
  return made;
}

std::vector<std::byte> encode_recipe(const OperatorRecipe& recipe) {
  ListWriter writer;
  writer.put(recipe.name);
  writer.put(recipe.dtypes);
  writer.put(recipe.ranks);
  writer.put_number(recipe.input_count);
  for (const auto& [name, attribute] : recipe.attributes) {
    writer.put(name);
    put_attribute(writer, attribute);
  }
  return std::move(writer.bytes);
}

OperatorRecipe decode_recipe(std::span<const std::byte> bytes) {
  ListReader reader{bytes};
  OperatorRecipe recipe;
  recipe.name = reader.get<std::string>();
  recipe.dtypes = reader.get<std::vector<DType>>();
  recipe.ranks = reader.get<Shape>();
  recipe.input_count = reader.get_number();
  while (!reader.rest.empty()) {
    const auto name = reader.get<std::string>();
    recipe.attributes[name] = get_attribute(reader);
  }
  return recipe;
}

void call_operator(const std::string& name, const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    fail(error.code(), "custom operator '{}': {}", name, error.what());
  } catch (const std::exception& error) {
    fail(Code::bad_argument, "custom operator '{}': {}", name, error.what());
  }
}

}  // namespace ingot
