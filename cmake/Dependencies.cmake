# Finds all that the build needs, and names all that is missing in one message.

# ingot_needs(found what package): `package` is Debian's and Ubuntu's name.
macro(ingot_needs found what package)
  list(APPEND INGOT_PACKAGES ${package})
  if(NOT ${found})
    list(APPEND missing_names "${what}")
    list(APPEND missing_packages ${package})
  endif()
endmacro()

set(INGOT_PACKAGES "")
set(missing_names "")
set(missing_packages "")

find_package(Threads REQUIRED)
find_package(fmt QUIET)
ingot_needs(fmt_FOUND fmt libfmt-dev)
find_program(FLATC flatc)
ingot_needs(FLATC flatc flatbuffers-compiler)
find_path(FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h)
ingot_needs(FLATBUFFERS_INCLUDE FlatBuffers libflatbuffers-dev)
find_path(XXHASH_INCLUDE xxhash.h)
ingot_needs(XXHASH_INCLUDE xxHash libxxhash-dev)
find_path(HIGHWAY_INCLUDE hwy/highway.h)
ingot_needs(HIGHWAY_INCLUDE Highway libhwy-dev)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
ingot_needs(PROTOZERO_INCLUDE_DIR protozero libprotozero-dev)

# For the command.
find_package(CLI11 QUIET)
ingot_needs(CLI11_FOUND CLI11 libcli11-dev)
find_package(nlohmann_json QUIET)
ingot_needs(nlohmann_json_FOUND nlohmann-json nlohmann-json3-dev)
find_library(ZIP_LIBRARY zip)
ingot_needs(ZIP_LIBRARY libzip libzip-dev)
find_library(STB_LIBRARY stb)
ingot_needs(STB_LIBRARY stb libstb-dev)

if(INGOT_PYTHON)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  ingot_needs(Python_FOUND "Python 3.10 or later with its headers" python3-dev)
endif()
if(INGOT_TESTS)
  find_package(GTest QUIET)
  ingot_needs(GTest_FOUND "GoogleTest (unless -DINGOT_TESTS=OFF)" libgtest-dev)
endif()

if(missing_names)
  list(JOIN missing_names ", " names)
  list(JOIN missing_packages " " packages)
  message(FATAL_ERROR "Ingot cannot be built without: ${names}.\nOn Debian or Ubuntu, run this and try again:\n"
                      "  sudo apt-get install ${packages}\n")
endif()
