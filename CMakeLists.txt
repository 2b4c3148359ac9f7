cmake_minimum_required(VERSION 3.22)
project(stallmap VERSION 0.1.0 DESCRIPTION "Finds what stalls the GPUs of a cluster" LANGUAGES C CXX)

option(STALLMAP_WERROR "Treat compiler warnings as errors" OFF)
set(STALLMAP_CUDA AUTO CACHE STRING "Build the CUDA device: AUTO (wherever nvcc works), ON or OFF")
option(STALLMAP_UNITY "Compile each folder's files together: faster from cold, slower after an edit" ON)
option(STALLMAP_TESTS "Build the tests" OFF)
set(STALLMAP_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(STALLMAP_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${STALLMAP_SANITIZE};-fno-sanitize-recover=all;-g1>")
  add_link_options(-fsanitize=${STALLMAP_SANITIZE})
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/arrow.cmake)
include(cmake/cuda.cmake)
include(cmake/modules.cmake)
include(cmake/parts.cmake)

# A module may use the modules of lower layers, and those that it names with USES.
stallmap_module(src/base              LAYER 0 LIBRARIES fmt::fmt ICU::uc Threads::Threads ${CMAKE_DL_LIBS})
stallmap_module(src/record            LAYER 1 LIBRARIES HDF5::HDF5)
stallmap_module(src/output            LAYER 2 LIBRARIES nlohmann_json::nlohmann_json)
stallmap_module(src/options           LAYER 2 LIBRARIES Boost::program_options ${YAML_CPP_TARGET})
stallmap_module(src/attribution       LAYER 2 FOLDERS schedule HOT explorer.cpp meeting.cpp *replay.cpp)
stallmap_module(src/world             LAYER 2 BACKEND pmix LIBRARIES PkgConfig::hwloc)
stallmap_module(src/device            LAYER 2 BACKEND cuda cuda/nvml)
stallmap_module(src/session           LAYER 3)
stallmap_module(collectives/transport LAYER 4 HOT mpi_*.cpp ring.cpp step_traffic.cpp tcp_wire.cpp
  BACKEND nccl verbs)
stallmap_module(io/data               LAYER 4 FOLDERS formats formats/hdf5 s3
  HOT formats/*.cpp *engine.cpp cold_file.cpp file_window.cpp read_*.cpp sample_stream.cpp shuffle.cpp unpacker.cpp
  BACKEND uring s3/curl formats/libzip LIBRARIES Boost::boost PkgConfig::zstd ZLIB::ZLIB)
stallmap_module(src/stages            LAYER 4 HOT *.cpp USES data LIBRARIES JPEG::JPEG PNG::PNG PkgConfig::zstd)
stallmap_module(src/workload          LAYER 5 LIBRARIES ZLIB::ZLIB)
stallmap_module(src/health            LAYER 5)
stallmap_module(src/hang              LAYER 5 LIBRARIES stallmap_needs_rapidjson)
stallmap_embed(stages src/stages/worker.py)
set_property(SOURCE src/record/version.cpp PROPERTY COMPILE_DEFINITIONS STALLMAP_VERSION="${PROJECT_VERSION}")

stallmap_features(LAYER 6)
stallmap_module(src/app LAYER 7)
target_include_directories(stallmap_app PRIVATE ${PROJECT_BINARY_DIR}/embedded)

add_executable(stallmap src/app/main.cpp)
target_link_libraries(stallmap PRIVATE stallmap_app stallmap_warnings)
stallmap_connect_parts(stallmap)
include(cmake/install.cmake)

if(STALLMAP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
