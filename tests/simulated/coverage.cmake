# Counts the lines of the product's GPU code only, so that the rest keeps its speed. Kernels run as their twins.
foreach(entry IN LISTS STALLMAP_LAYERS)
  string(REGEX REPLACE ":.*" "" module ${entry})
  get_target_property(sources stallmap_${module} SOURCES)
  list(FILTER sources INCLUDE REGEX "/(cuda|nccl)/")
  set_property(SOURCE ${sources} DIRECTORY ${PROJECT_SOURCE_DIR} APPEND PROPERTY COMPILE_OPTIONS
    "$<IF:$<COMPILE_LANGUAGE:CUDA>,-Xcompiler=--coverage,--coverage;-O0>")
endforeach()
target_link_options(stallmap_base INTERFACE --coverage)
set_property(SOURCE ${twins} APPEND PROPERTY COMPILE_OPTIONS --coverage)
target_link_options(simulated_cudart PRIVATE --coverage)
