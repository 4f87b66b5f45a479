ingot_layer(cpu_kernels FOLDER cpu/kernels USES ingot_base)
target_include_directories(ingot_cpu_kernels SYSTEM PRIVATE ${HIGHWAY_INCLUDE})
ingot_layer(cpu_run FOLDER cpu/run USES ingot_cpu_kernels)
ingot_layer(cpu_compile FOLDER cpu/compile USES ingot_lower)

# Below -O3, GCC keeps a tile of accumulators in memory, and a product runs at a third of its speed.
target_compile_options(ingot_cpu_kernels PRIVATE -O3 -fno-math-errno)
# Merging the fields of small structs into vectors makes loads wait for the stores before them.
target_compile_options(ingot_cpu_run PRIVATE -O2 -fno-tree-slp-vectorize)
# Highway includes a source again for each instruction set, and the hot loops are tuned file by file.
set_target_properties(ingot_cpu_kernels PROPERTIES UNITY_BUILD OFF)
set_target_properties(ingot_cpu_run PROPERTIES UNITY_BUILD ${INGOT_UNOPTIMIZED})
