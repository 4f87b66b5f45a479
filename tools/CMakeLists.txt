file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ingot_cli ${sources})
set_target_properties(ingot_cli PROPERTIES OUTPUT_NAME ingot UNITY_BUILD ON)
target_link_libraries(ingot_cli PRIVATE ingot_trtexec ingot fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json
                                        ${ZIP_LIBRARY} ${STB_LIBRARY})
# The interpreter that has this build's package. A wheel names its own when it starts the command.
if(INGOT_PYTHON AND NOT SKBUILD)
  set(python ${Python_EXECUTABLE})
else()
  set(python python3)
endif()
set_source_files_properties(cli/python_commands.cpp PROPERTIES COMPILE_DEFINITIONS INGOT_DEFAULT_PYTHON="${python}")
# Large header libraries that run once.
set_source_files_properties(cli/arguments.cpp cli/json.cpp files/safetensors.cpp PROPERTIES COMPILE_OPTIONS -O0)

# The page of `inspect --html`, as one string. Each script uses those before it.
set(page ${CMAKE_CURRENT_SOURCE_DIR}/report/page)
foreach(name elements model tables graph charts details main)
  file(READ ${page}/${name}.js text)
  string(APPEND SCRIPT "${text}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page}/${name}.js)
endforeach()
file(READ ${page}/page.css STYLE)
file(READ ${page}/page.html text)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page}/page.css ${page}/page.html)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/report/page.inc CONTENT "R\"page(${text})page\"" @ONLY)
target_include_directories(ingot_cli PRIVATE . ${PROJECT_BINARY_DIR}/generated)
