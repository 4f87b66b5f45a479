# Writes OUTPUT, which defines kernel_headers() with the text of every file in FOLDER.
file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*.cuh ${FOLDER}/*.h)
set(entries "")
foreach(name ${names})
  file(READ ${FOLDER}/${name} text)
  string(APPEND entries "{\"${name}\", R\"kernel(${text})kernel\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"cuda/codegen/kernel_headers.h\"
std::span<const ingot::cuda::KernelHeader> ingot::cuda::kernel_headers() {
static constexpr KernelHeader headers[] = {
${entries}};
return headers;
}
")
