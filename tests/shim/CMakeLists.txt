# One library stands in for both the CUDA driver and NVRTC. To run on it:
#   LD_LIBRARY_PATH=build/shim WAVESMITH_NVRTC=libcuda.so.1 build/wavesmith run SCRIPT --backend cuda
find_program(WAVESMITH_SHIM_COMPILER NAMES g++ clang++ REQUIRED)
add_library(shim SHARED compiler.c driver.c memory.c streams.c threads.c)
wavesmith_embed(shim shim_module_text module.h)
wavesmith_embed(shim shim_device_text device.hpp)
target_compile_definitions(shim PRIVATE SHIM_COMPILER="${WAVESMITH_SHIM_COMPILER}")
# The sanitizers cannot follow its fibers.
target_compile_options(shim PRIVATE -fno-sanitize=all)
target_link_libraries(shim PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(shim PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/shim)
