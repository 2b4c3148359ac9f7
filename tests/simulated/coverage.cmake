# Counts the lines of the product's GPU code only, so that the rest keeps its speed. Kernels run as their twins.
set(counted "$<IF:$<COMPILE_LANGUAGE:CUDA>,-Xcompiler=--coverage,--coverage;-O0>")
target_compile_options(stallmap_part_cuda PRIVATE "${counted}")
target_link_options(stallmap_part_cuda PRIVATE --coverage)
# NVML is in the program.
get_target_property(sources stallmap_device SOURCES)
list(FILTER sources INCLUDE REGEX "/cuda/nvml/")
set_property(SOURCE ${sources} TARGET_DIRECTORY stallmap_device APPEND PROPERTY COMPILE_OPTIONS "${counted}")
target_link_options(stallmap_device INTERFACE --coverage)
set_property(SOURCE ${twins} APPEND PROPERTY COMPILE_OPTIONS --coverage)
target_link_options(simulated_cudart PRIVATE --coverage)
