# The program is not linked to MPI, CUDA or Arrow. What is, lies in parts, which src/base/part.cpp loads at run time:
# one for each MPI ABI, one for CUDA and one for Arrow. The program finds them through its RUNPATH.
set(part_build_folder ${PROJECT_BINARY_DIR}/parts)
set(part_install_folder ${CMAKE_INSTALL_LIBDIR}/stallmap)
file(RELATIVE_PATH parts_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/stallmap)
set(STALLMAP_PARTS "")

# Makes the target stallmap_part_NAME. Its file has the version in its name, so that releases cannot be mixed.
macro(stallmap_part name)
  add_library(stallmap_part_${name} SHARED)
  target_include_directories(stallmap_part_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
  target_link_libraries(stallmap_part_${name} PRIVATE stallmap_warnings)
  set_target_properties(stallmap_part_${name} PROPERTIES OUTPUT_NAME stallmap-${name}-${PROJECT_VERSION}
    LIBRARY_OUTPUT_DIRECTORY ${part_build_folder} UNITY_BUILD ${STALLMAP_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  list(APPEND STALLMAP_PARTS ${name})
endmacro()

# RUNPATH, unlike RPATH, lets LD_LIBRARY_PATH choose MPI and the GPU libraries.
add_link_options(LINKER:--enable-new-dtags)
set(CMAKE_BUILD_RPATH ${part_build_folder} ${STALLMAP_PACK_FROM})

file(GLOB mpi_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/world/mpi/*.cpp)
foreach(abi IN LISTS STALLMAP_MPI_ABIS)
  stallmap_part(${abi})
  target_sources(stallmap_part_${abi} PRIVATE ${mpi_sources})
  target_link_libraries(stallmap_part_${abi} PRIVATE stallmap_needs_${abi})
endforeach()

if(STALLMAP_HAS_arrow)
  stallmap_part(arrow)
  file(GLOB arrow_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/io/data/formats/arrow/*.cpp)
  target_sources(stallmap_part_arrow PRIVATE ${arrow_sources})
  target_link_libraries(stallmap_part_arrow PRIVATE stallmap_needs_arrow)
  target_compile_options(stallmap_part_arrow PRIVATE $<$<CONFIG:Release>:-O2>)
endif()

# stallmap_module() puts these back ends of every module into the CUDA part. NVML needs no CUDA, so it is not here.
set(cuda_part_backends cuda nccl cufile)
set(gpu_library_folder "")
if(STALLMAP_HAS_cuda)
  stallmap_part(cuda)
  target_compile_options(stallmap_part_cuda PRIVATE $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O1>)
  target_link_libraries(stallmap_part_cuda PRIVATE fmt::fmt Threads::Threads Boost::boost)
  # It is the program that loads cuBLAS and cuFile, which lie beside cudart.
  get_filename_component(gpu_library_folder ${CUDA_CUDART} DIRECTORY)
  list(REMOVE_ITEM gpu_library_folder ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
  list(APPEND CMAKE_BUILD_RPATH ${gpu_library_folder})
endif()

# Once all modules are there: tells them of the parts, and has the program export what the CUDA part calls.
function(stallmap_connect_parts program)
  string(JOIN "," names ${STALLMAP_PARTS})
  target_compile_definitions(stallmap_base PRIVATE STALLMAP_PARTS="${names}"
    STALLMAP_PART_VERSION="${PROJECT_VERSION}" STALLMAP_PART_FOLDER="${parts_from_program}")
  foreach(abi IN LISTS STALLMAP_MPI_ABIS)
    add_dependencies(stallmap_world stallmap_part_${abi})
  endforeach()
  if(STALLMAP_HAS_arrow)
    add_dependencies(${program} stallmap_part_arrow)
  endif()
  if(NOT STALLMAP_HAS_cuda)
    return()
  endif()
  add_dependencies(${program} stallmap_part_cuda)
  set_target_properties(${program} PROPERTIES ENABLE_EXPORTS ON)
  # From an archive, the linker would leave out the files that only the part calls.
  get_property(layers GLOBAL PROPERTY STALLMAP_LAYERS)
  list(TRANSFORM layers REPLACE "^([^:]+):.*" "$<TARGET_OBJECTS:stallmap_\\1>" OUTPUT_VARIABLE objects)
  target_sources(${program} PRIVATE ${objects})
endfunction()
