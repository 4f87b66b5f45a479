# The ONNX Runtime provider links the writer too, so that uses only the public headers.
ingot_layer(onnx_writer FOLDER frontend/writer)
target_include_directories(ingot_onnx_writer SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
ingot_layer(frontend EXCEPT writer USES ingot_ir ingot_onnx_writer)
