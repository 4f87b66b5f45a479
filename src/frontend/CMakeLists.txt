ingot_layer(frontend USES ingot_ir)
target_include_directories(ingot_frontend SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
