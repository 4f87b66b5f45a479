# Run as a script. Writes OUTPUT, a source file that names the state of everything that makes or runs a plan.
file(GLOB_RECURSE sources RELATIVE ${ROOT} ${ROOT}/src/*)
list(FILTER sources EXCLUDE REGEX "^src/c_api/")
list(SORT sources)
foreach(source ${sources})
  file(SHA1 ${ROOT}/${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA1 id "${hashes}")
file(WRITE ${OUTPUT} "#include <string_view>
namespace ingot::engine {
std::string_view compiler_id() { return \"${id}\"; }
}
")
