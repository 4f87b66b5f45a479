# Ingot::nvinfer: TensorRT's C++ interface. The headers adapt each generation to one library.
file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
add_library(ingot_nvinfer SHARED ${sources})
add_library(Ingot::nvinfer ALIAS ingot_nvinfer)
set_target_properties(ingot_nvinfer PROPERTIES EXPORT_NAME nvinfer UNITY_BUILD ON INSTALL_RPATH "$ORIGIN")
target_link_libraries(ingot_nvinfer PRIVATE ingot_notation ingot fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
ingot_public_library(ingot_nvinfer)
target_include_directories(ingot_nvinfer PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                                $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
