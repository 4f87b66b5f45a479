add_executable(deploy deploy.cpp)
target_link_libraries(deploy PRIVATE Ingot::ingot_runtime)

add_executable(from_c from_c.c)
target_link_libraries(from_c PRIVATE Ingot::ingot_runtime)

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE Ingot::ingot ${STB_LIBRARY})

# The public headers need no more than this.
set_target_properties(deploy classify PROPERTIES CXX_STANDARD 17)
