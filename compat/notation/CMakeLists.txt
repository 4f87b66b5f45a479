add_library(ingot_notation STATIC notation.cpp)
target_include_directories(ingot_notation PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
