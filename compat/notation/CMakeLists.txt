add_library(ingot_notation STATIC calibration_cache.cpp notation.cpp)
target_link_libraries(ingot_notation PRIVATE fmt::fmt)
target_include_directories(ingot_notation PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
