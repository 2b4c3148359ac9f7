# The folders here mirror those of the modules (src/base, io/data), and a new file needs no edit to this one:
#   <folder>/*_test.cpp       the suite <module>
#   <folder>/mpi/*_test.cpp   the suites <module>.mpi1 to <module>.mpi4, at that many ranks
#   <folder>/programs/*.cpp   programs that the first suite starts, for behaviour that ends a process
#   support/*.cpp             helpers for all of them
find_package(GTest 1.11 CONFIG REQUIRED)

set(suite_timeout_seconds 180)
set(mpi_flags "")
execute_process(COMMAND ${MPIEXEC_EXECUTABLE} --version OUTPUT_VARIABLE launcher ERROR_QUIET)
if(launcher MATCHES "Open MPI|OpenRTE")
  set(mpi_flags --allow-run-as-root --oversubscribe --bind-to none)
endif()
string(JOIN " " mpi_command ${MPIEXEC_EXECUTABLE} ${mpi_flags} ${MPIEXEC_NUMPROC_FLAG})

# The code under test is optimised; optimising the tests too would only triple their build time.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)
link_libraries(stallmap_warnings)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support EXCLUDE REGEX "/mpi_main\\.cpp$")
add_library(test_support STATIC ${support})
set_target_properties(test_support PROPERTIES UNITY_BUILD ${STALLMAP_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC stallmap_base GTest::gmock)
target_compile_definitions(test_support PUBLIC
  STALLMAP_SOURCE_DIR="${PROJECT_SOURCE_DIR}" STALLMAP_TEST_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}"
  STALLMAP_MPI_COMMAND="${mpi_command}")
target_precompile_headers(test_support PRIVATE <gmock/gmock.h> <gtest/gtest.h> <fmt/format.h> <chrono> <cmath>
  <filesystem> <thread>)
# A library's own definitions can rule the precompiled header out, which costs only time.
target_compile_options(test_support PUBLIC -Wno-error=invalid-pch)

add_library(test_mpi_main OBJECT support/mpi_main.cpp)
target_link_libraries(test_mpi_main PUBLIC test_support stallmap_world)
target_precompile_headers(test_mpi_main REUSE_FROM test_support)

function(stallmap_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${program_SOURCES})
  target_link_libraries(${name} PRIVATE test_support ${program_LIBRARIES})
  target_precompile_headers(${name} REUSE_FROM test_support)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${STALLMAP_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

function(stallmap_test_module module folder)
  file(GLOB plain CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(plain)
    stallmap_test_program(${module}_test SOURCES ${plain} LIBRARIES stallmap_${module} GTest::gmock_main)
    add_test(NAME ${module} COMMAND ${module}_test --gtest_brief=1)
    set_tests_properties(${module} PROPERTIES TIMEOUT ${suite_timeout_seconds})
  endif()

  file(GLOB programs CONFIGURE_DEPENDS ${folder}/programs/*.cpp)
  foreach(source IN LISTS programs)
    get_filename_component(name ${source} NAME_WE)
    stallmap_test_program(${module}_${name} SOURCES ${source} LIBRARIES stallmap_${module})
    add_dependencies(${module}_test ${module}_${name})
  endforeach()

  file(GLOB parallel CONFIGURE_DEPENDS ${folder}/mpi/*_test.cpp)
  if(parallel)
    stallmap_test_program(${module}_mpi_test SOURCES ${parallel} LIBRARIES stallmap_${module} test_mpi_main)
    foreach(ranks RANGE 1 4)
      add_test(NAME ${module}.mpi${ranks} COMMAND ${MPIEXEC_EXECUTABLE} ${mpi_flags} ${MPIEXEC_NUMPROC_FLAG}
        ${ranks} $<TARGET_FILE:${module}_mpi_test> --gtest_brief=1)
      set_tests_properties(${module}.mpi${ranks} PROPERTIES TIMEOUT ${suite_timeout_seconds} PROCESSORS ${ranks})
    endforeach()
  endif()
endfunction()

get_property(STALLMAP_LAYERS GLOBAL PROPERTY STALLMAP_LAYERS)
foreach(entry IN LISTS STALLMAP_LAYERS)
  string(REPLACE ":" ";" entry ${entry})
  list(GET entry 0 module)
  list(GET entry 2 folder)
  stallmap_test_module(${module} ${folder})
endforeach()
# Their tests take their ladders from records of run.
target_link_libraries(whatif_test PRIVATE stallmap_run)
target_link_libraries(plan_test PRIVATE stallmap_run)

if(STALLMAP_HAS_cuda)
  add_subdirectory(simulated)
endif()
add_subdirectory(conformance)
add_subdirectory(fuzz)
add_subdirectory(rows)

add_test(NAME layers COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DLAYERS=${STALLMAP_LAYERS}"
  -P ${CMAKE_CURRENT_SOURCE_DIR}/layers/check_rules.cmake)
add_test(NAME layers.can_fail COMMAND ${CMAKE_COMMAND} -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/layers
  -P ${CMAKE_CURRENT_SOURCE_DIR}/layers/check_rules_test.cmake)
set_tests_properties(layers layers.can_fail PROPERTIES TIMEOUT 60)

add_subdirectory(cluster)
