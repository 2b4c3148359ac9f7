# cmake -DROOT=<source tree> -DLAYERS="<name>:<layer>:<folder>;..." -P check_includes.cmake
#
# Fails unless each module includes only itself and lower layers, and GPU headers stay in the back ends.
cmake_minimum_required(VERSION 3.22)

set(gpu_header "^(cuda|cublas|cufile|cub/|thrust/|nvml|nvtx|nccl)|(^|/)(cuda|nccl)/")
set(backend_folder "(^|/)(cuda|nccl)/")

foreach(entry IN LISTS LAYERS)
  string(REPLACE ":" ";" entry ${entry})
  list(GET entry 0 module)
  list(GET entry 1 layer_of_${module})
  list(GET entry 2 folder_of_${module})
  list(APPEND modules ${module})
endforeach()

function(check_include module file line)
  string(REGEX MATCH "([<\"])([^>\"]+)" ignored "${line}")
  set(opening "${CMAKE_MATCH_1}")
  set(header "${CMAKE_MATCH_2}")
  string(REGEX REPLACE "/.*" "" owner "${header}")
  if(header MATCHES "${gpu_header}" AND NOT file MATCHES "${backend_folder}")
    message(SEND_ERROR " ${file}: ${header} belongs in a cuda/ or nccl/ subfolder")
  elseif(header MATCHES "\\.\\./" OR (opening STREQUAL "\"" AND NOT owner IN_LIST modules))
    message(SEND_ERROR " ${file}: ${header} must be written as <module>/<file>")
  elseif(owner IN_LIST modules AND NOT owner STREQUAL module
         AND NOT "${layer_of_${owner}}" LESS "${layer_of_${module}}")
    message(SEND_ERROR " ${file}: ${header} is not in a lower layer")
  endif()
endfunction()

foreach(module IN LISTS modules)
  set(folder ${ROOT}/${folder_of_${module}})
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${folder}/*.cpp ${folder}/*.hpp ${folder}/*.cu ${folder}/*.cuh)
  if(NOT files)
    message(SEND_ERROR " ${module} has no sources in ${folder}")
  endif()
  foreach(file IN LISTS files)
    file(STRINGS ${ROOT}/${file} lines REGEX "^[ \t]*#[ \t]*include")
    foreach(line IN LISTS lines)
      check_include(${module} ${file} "${line}")
    endforeach()
  endforeach()
endforeach()
