file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ingot_cli ${sources})
# With its symbols exported, a library of plugins registers them here, and not in a libingot of its own.
set_target_properties(ingot_cli PROPERTIES OUTPUT_NAME ingot UNITY_BUILD ON ENABLE_EXPORTS ON)
target_link_libraries(ingot_cli PRIVATE ingot_trtexec ingot_builder CLI11::CLI11 nlohmann_json::nlohmann_json
                                        ZLIB::ZLIB ${STB_LIBRARY})
# Large header libraries that run once.
set_source_files_properties(arguments.cpp json.cpp PROPERTIES COMPILE_OPTIONS -O0)
