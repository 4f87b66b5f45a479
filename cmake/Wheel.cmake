# What a wheel holds beside the Python sources. All that is native lies in the package's folder.
set(native ingot ingot_nvinfer ingot_nvrtc_worker ingot_python ingot_python_tensorrt ingot_cli)
if(ONNXRUNTIME_INCLUDE_DIR)
  list(APPEND native ingot_onnxruntime)
endif()
set_target_properties(${native} PROPERTIES INSTALL_RPATH "$ORIGIN")
# RPATH, unlike RUNPATH, also serves the libraries that libzip needs.
target_link_options(ingot_cli PRIVATE LINKER:--disable-new-dtags)
install(TARGETS ${native} RUNTIME DESTINATION ingot LIBRARY DESTINATION ingot NAMELINK_SKIP)
install(TARGETS ingot_triton LIBRARY DESTINATION ingot/triton-backends/ingot)
install(FILES python/_ingot_command.py DESTINATION .)

# The libraries that not every Linux has. The command uses all that the others do.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:ingot_cli>" RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-" "^libingot" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|z)\\.so")
  foreach(library IN LISTS libraries)
    get_filename_component(soname "${library}" NAME)
    get_filename_component(file "${library}" REALPATH)
    file(INSTALL "${file}" DESTINATION "${CMAKE_INSTALL_PREFIX}/ingot" RENAME "${soname}")
  endforeach()
]])

# Their licences travel with their code, where the system has them.
list(REMOVE_ITEM INGOT_PACKAGES flatbuffers-compiler python3-dev)
list(APPEND INGOT_PACKAGES libbz2-1.0 libssl3) # libzip uses these.
foreach(package ${INGOT_PACKAGES})
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${SKBUILD_METADATA_DIR}/licenses
          RENAME ${package} OPTIONAL)
endforeach()
file(GLOB nanobind_licence ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${nanobind_licence} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME nanobind)
