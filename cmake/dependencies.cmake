# Libraries are found, never downloaded: clusters have no internet.

# For a library that is loaded at run time, so that the build needs only its header.
macro(stallmap_header_backend name folder)
  set(STALLMAP_HAS_${name} ON)
  add_library(stallmap_needs_${name} INTERFACE)
  target_include_directories(stallmap_needs_${name} SYSTEM INTERFACE ${folder})
endmacro()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/mpi.cmake)
set(HDF5_PREFER_PARALLEL OFF)
find_package(HDF5 1.10.2  REQUIRED COMPONENTS C)
if(POLICY CMP0167)
  cmake_policy(SET CMP0167 NEW)
endif()
find_package(Boost 1.71 REQUIRED COMPONENTS program_options)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG 1.6 REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.1)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd>=1.4)

find_package(yaml-cpp REQUIRED)
if(TARGET yaml-cpp::yaml-cpp)
  set(YAML_CPP_TARGET yaml-cpp::yaml-cpp)
else()
  set(YAML_CPP_TARGET yaml-cpp) # its name before 0.8
endif()

pkg_check_modules(liburing IMPORTED_TARGET liburing>=2.0)
set(STALLMAP_HAS_uring ${liburing_FOUND})
if(liburing_FOUND)
  add_library(stallmap_needs_uring INTERFACE)
  target_link_libraries(stallmap_needs_uring INTERFACE PkgConfig::liburing)
else()
  message(WARNING "liburing was not found, so stallmap io will lack -a URING")
endif()

# Only its header is needed: the copy that MPI has loaded is the one to call.
pkg_check_modules(pmix QUIET pmix>=3)
find_path(PMIX_INCLUDE_DIR pmix.h HINTS ${pmix_INCLUDE_DIRS} ${pmix_INCLUDEDIR} ${MPI_CXX_INCLUDE_DIRS} ${pmix_PREFIX}/include)
if(PMIX_INCLUDE_DIR)
  stallmap_header_backend(pmix ${PMIX_INCLUDE_DIR})
else()
  message(WARNING "pmix.h was not found, so a dead path to rank 0 will end validate and links")
endif()
