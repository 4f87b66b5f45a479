# What `cmake --install` gives. The prefix can be chosen then, and the result moved afterwards.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set_target_properties(ingot ingot_runtime_shared ingot_nvinfer PROPERTIES VERSION ${PROJECT_VERSION})
install(TARGETS ingot ingot_runtime_shared EXPORT Ingot INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(ingot_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS ingot_cli)
install(TARGETS ingot_nvrtc_worker DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/ingot TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(ONNXRUNTIME_INCLUDE_DIR)
  install(TARGETS ingot_onnxruntime LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
set(triton_backends ${CMAKE_INSTALL_LIBDIR}/triton-backends)
install(TARGETS ingot_triton LIBRARY DESTINATION ${triton_backends}/ingot)

# In a folder of their own, so that only a program that links this target finds them under TensorRT's names.
set(nvinfer_headers ${CMAKE_INSTALL_INCLUDEDIR}/ingot-nvinfer)
install(TARGETS ingot_nvinfer EXPORT Ingot INCLUDES DESTINATION ${nvinfer_headers} ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY compat/nvinfer/include/ DESTINATION ${nvinfer_headers})

# ---- find_package(Ingot)

set(staged ${PROJECT_BINARY_DIR}/install)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Ingot)
install(EXPORT Ingot NAMESPACE Ingot:: FILE IngotConfig.cmake DESTINATION ${cmake_folder})
# A program's source builds with any later release of one major number.
write_basic_package_version_file(${staged}/IngotConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${staged}/IngotConfigVersion.cmake DESTINATION ${cmake_folder})

# ---- pkg-config

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(ingot_pkg_config library description cflags)
  string(REPLACE _ - name ${library})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/ingot.pc.in ${staged}/${name}.pc @ONLY)
  install(FILES ${staged}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
ingot_pkg_config(ingot "Ingot's compiler and runtime" "")
ingot_pkg_config(ingot_runtime "Ingot's runtime, without the compiler" "")
ingot_pkg_config(ingot_nvinfer "TensorRT's C++ interface, over Ingot" "-I\${includedir}/ingot-nvinfer")

# ---- For builds that cannot be changed, and only on request: cmake --install build --component tensorrt-names

set(on_request COMPONENT tensorrt-names EXCLUDE_FROM_ALL)
install(DIRECTORY compat/nvinfer/include/ TYPE INCLUDE ${on_request})
foreach(name nvinfer nvinfer_plugin nvonnxparser nvparsers)
  file(CREATE_LINK libingot_nvinfer.so ${staged}/lib${name}.so SYMBOLIC)
  install(FILES ${staged}/lib${name}.so TYPE LIB ${on_request})
endforeach()
file(CREATE_LINK ingot ${staged}/trtexec SYMBOLIC)
install(FILES ${staged}/trtexec TYPE BIN ${on_request})
file(CREATE_LINK ../ingot/libtriton_ingot.so ${staged}/libtriton_tensorrt.so SYMBOLIC)
install(FILES ${staged}/libtriton_tensorrt.so DESTINATION ${triton_backends}/tensorrt ${on_request})
