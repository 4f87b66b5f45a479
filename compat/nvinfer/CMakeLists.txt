# Ingot::nvinfer: TensorRT's C++ interface. The headers adapt each generation to one library.
file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
add_library(ingot_nvinfer SHARED ${sources})
add_library(Ingot::nvinfer ALIAS ingot_nvinfer)
set_target_properties(ingot_nvinfer PROPERTIES EXPORT_NAME nvinfer UNITY_BUILD ON INSTALL_RPATH "$ORIGIN"
                                               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(ingot_nvinfer PRIVATE ingot_notation ingot fmt::fmt ${CMAKE_DL_LIBS})
target_link_options(ingot_nvinfer PRIVATE LINKER:--no-undefined
                                          LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_include_directories(ingot_nvinfer PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                                $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

if(NOT SKBUILD)
  include(GNUInstallDirs)
  # In a folder of their own, so that only a program that links this target finds them under TensorRT's names.
  set(headers ${CMAKE_INSTALL_INCLUDEDIR}/ingot-nvinfer)
  install(TARGETS ingot_nvinfer EXPORT Ingot INCLUDES DESTINATION ${headers} ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY include/ DESTINATION ${headers})

  # For builds that cannot be changed, and only on request: cmake --install build --component tensorrt-names
  set(on_request COMPONENT tensorrt-names EXCLUDE_FROM_ALL)
  install(DIRECTORY include/ TYPE INCLUDE ${on_request})
  foreach(name nvinfer nvinfer_plugin nvonnxparser nvparsers)
    file(CREATE_LINK libingot_nvinfer.so ${CMAKE_CURRENT_BINARY_DIR}/lib${name}.so SYMBOLIC)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lib${name}.so TYPE LIB ${on_request})
  endforeach()
  file(CREATE_LINK ingot ${CMAKE_CURRENT_BINARY_DIR}/trtexec SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/trtexec TYPE BIN ${on_request})
endif()
