# What every device and communicator must do, with MPI as the oracle. The program holds nothing of the stand-ins:
# tests/hardware/run gives it the real libraries.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(with_gpus "")
set(libraries stallmap_transport test_mpi_main MPI::MPI_CXX)
if(STALLMAP_HAS_nccl)
  file(GLOB gpu_sources CONFIGURE_DEPENDS gpu/*.cpp)
  list(APPEND sources ${gpu_sources})
  set(with_gpus ${PROJECT_SOURCE_DIR}/tests/simulated/with-gpus 4)
  # These tests call the CUDA part's insides. It comes first, so that the linker supplies what it calls in turn.
  list(PREPEND libraries stallmap_part_cuda stallmap_app stallmap_needs_cuda stallmap_needs_nccl)
  set_property(SOURCE devices.cpp PROPERTY COMPILE_DEFINITIONS STALLMAP_CONFORMANCE_GPU)
endif()
stallmap_test_program(conformance_test SOURCES ${sources} LIBRARIES ${libraries})

foreach(ranks RANGE 1 4)
  add_test(NAME conformance.mpi${ranks} COMMAND ${with_gpus} ${MPIEXEC_EXECUTABLE} ${mpi_flags}
    ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:conformance_test> --gtest_brief=1)
  set_tests_properties(conformance.mpi${ranks} PROPERTIES TIMEOUT ${suite_timeout_seconds} PROCESSORS ${ranks}
    ENVIRONMENT STALLMAP_BUILD=${PROJECT_BINARY_DIR})
endforeach()
