# cmake -DSCRATCH=<folder> -P check_includes_test.cmake
#
# Runs the include check on small trees, to show that each of its rules can fail.
cmake_minimum_required(VERSION 3.22)

# An empty `complaint` expects a pass.
function(expect file header complaint)
  file(REMOVE_RECURSE ${SCRATCH})
  foreach(module low left right)
    file(WRITE ${SCRATCH}/src/${module}/own.hpp "#include <vector>\n")
  endforeach()
  file(WRITE ${SCRATCH}/src/${file} "#include ${header}\n")
  execute_process(
    COMMAND ${CMAKE_COMMAND} -DROOT=${SCRATCH} "-DLAYERS=low:0:src/low;left:1:src/left;right:1:src/right"
            -P ${CMAKE_CURRENT_LIST_DIR}/check_includes.cmake
    RESULT_VARIABLE status ERROR_VARIABLE output)
  file(REMOVE_RECURSE ${SCRATCH})
  if(complaint STREQUAL "")
    if(NOT status EQUAL 0)
      message(SEND_ERROR "${header} in ${file} was refused: ${output}")
    endif()
  elseif(status EQUAL 0 OR NOT output MATCHES "${file}: .*${complaint}")
    message(SEND_ERROR "${header} in ${file} did not give '${complaint}': ${output}")
  endif()
endfunction()

expect(left/a.cpp [["left/own.hpp"]] "")
expect(left/a.cpp [["low/own.hpp"]] "")
expect(left/cuda/a.cu <cuda_runtime.h> "")
expect(left/nccl/a.cpp [["low/cuda/runtime.hpp"]] "")

expect(low/a.cpp [["left/own.hpp"]] "not in a lower layer")
expect(left/a.hpp [["right/own.hpp"]] "not in a lower layer")
expect(left/cuda/a.cuh <right/own.hpp> "not in a lower layer")
expect(low/a.cpp [["low/../left/own.hpp"]] "must be written as")
expect(low/a.cpp [["src/left/own.hpp"]] "must be written as")
expect(left/a.cpp <cuda_runtime.h> "belongs in a cuda/ or nccl/")
expect(left/a.cpp <nccl.h> "belongs in a cuda/ or nccl/")
expect(left/a.cpp [["low/cuda/runtime.hpp"]] "belongs in a cuda/ or nccl/")
