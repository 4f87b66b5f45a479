ingot_layer(import USES ingot_ir)
target_include_directories(ingot_import SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
