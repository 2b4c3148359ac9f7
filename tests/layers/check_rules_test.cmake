# cmake -DSCRATCH=<folder> -P check_rules_test.cmake
#
# Runs the check on small trees, to show that each of its rules can fail.
cmake_minimum_required(VERSION 3.22)

set(layers low:0:src/low: world:0:src/world: left:1:src/left:used right:1:src/right: used:1:io/used: app:2:src/app:)

# An empty `complaint` expects a pass.
function(expect_text file text complaint)
  file(REMOVE_RECURSE ${SCRATCH})
  foreach(folder src/low src/world src/left src/right io/used src/app)
    file(WRITE ${SCRATCH}/${folder}/own.hpp "#include <vector>\n")
  endforeach()
  file(TOUCH ${SCRATCH}/src/left/CMakeLists.txt ${SCRATCH}/src/right/CMakeLists.txt ${SCRATCH}/io/used/CMakeLists.txt)
  file(WRITE ${SCRATCH}/src/${file} "${text}\n")
  execute_process(
    COMMAND ${CMAKE_COMMAND} -DROOT=${SCRATCH} "-DLAYERS=${layers}" -P ${CMAKE_CURRENT_LIST_DIR}/check_rules.cmake
    RESULT_VARIABLE status ERROR_VARIABLE output)
  file(REMOVE_RECURSE ${SCRATCH})
  if(complaint STREQUAL "")
    if(NOT status EQUAL 0)
      message(SEND_ERROR "${text} in ${file} was refused: ${output}")
    endif()
  elseif(status EQUAL 0 OR NOT output MATCHES "${file}: .*${complaint}")
    message(SEND_ERROR "${text} in ${file} did not give '${complaint}': ${output}")
  endif()
endfunction()

function(expect file header complaint)
  expect_text(${file} "#include ${header}" "${complaint}")
endfunction()

expect(left/a.cpp [["left/own.hpp"]] "")
expect(left/a.cpp [["low/own.hpp"]] "")
expect(left/a.cpp [["world/own.hpp"]] "")
expect(left/a.cpp [["io/used/used.hpp"]] "")
expect(app/a.cpp [["left/left.hpp"]] "")
expect(low/a.cpp <right> "") # as <compare> is not the feature
expect(left/cuda/a.cu <cuda_runtime.h> "")
expect(left/nccl/a.cpp [["low/cuda/runtime.hpp"]] "")

expect(low/a.cpp [["left/left.hpp"]] "not in a lower layer")
expect(left/a.hpp [["right/right.hpp"]] "not in a lower layer")
expect(left/cuda/a.cuh <right/right.hpp> "not in a lower layer")
expect(left/a.cpp [["io/used/own.hpp"]] "public header")
expect(app/a.cpp [["left/own.hpp"]] "public header")
expect(left/judge/a.cpp [["world/own.hpp"]] "judges or prints")
expect(left/text.cpp [["world/own.hpp"]] "judges or prints")
expect(low/a.cpp [["low/../left/own.hpp"]] "must be written as")
expect(low/a.cpp [["src/left/own.hpp"]] "must be written as")
expect(left/a.cpp <cuda_runtime.h> "belongs in a cuda/ or nccl/")
expect(left/a.cpp <mpi.h> "belongs in src/world/mpi")
expect(left/a.cpp <nccl.h> "belongs in a cuda/ or nccl/")
expect(left/a.cpp [["low/cuda/runtime.hpp"]] "belongs in a cuda/ or nccl/")

expect_text(left/a.cpp [[record.command == "left"]] "")
expect_text(low/a.cpp [[record.command == "left"]] "which command is running")
expect_text(left/a.cpp [[finding.text.find("slow")]] "not its sentence")
expect_text(left/thresholds.hpp "constexpr double kSlow = 1\nauto all() { kSlow }" "")
expect_text(left/thresholds.hpp "constexpr double kSlow = 1\nauto all() { kSlower }" "kSlow is missing")
