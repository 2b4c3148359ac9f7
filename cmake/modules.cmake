add_library(stallmap_warnings INTERFACE)
target_compile_options(stallmap_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wconversion;-Wnon-virtual-dtor>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  # It warns falsely about joining strings (GCC bug 105329).
  target_compile_options(stallmap_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>")
endif()
if(STALLMAP_WERROR)
  target_compile_options(stallmap_warnings INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=-Werror>")
endif()

# stallmap_module(NAME LAYER n FOLDER path [BACKEND subfolder...] [LIBRARIES ...])
#
# Makes the library stallmap_NAME from the folder's sources, and links it to every module of a lower layer.
# A BACKEND is a subfolder that is built where its toolkit was found, and replaced by without_<name>.cpp
# elsewhere. STALLMAP_LAYERS collects "NAME:n:path" for the test that checks the includes.
function(stallmap_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "LAYER;FOLDER" "BACKEND;LIBRARIES")
  set(folder ${PROJECT_SOURCE_DIR}/${module_FOLDER})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(REMOVE_ITEM sources ${folder}/main.cpp)
  foreach(subfolder IN LISTS module_BACKEND)
    get_filename_component(backend ${subfolder} NAME)
    if(STALLMAP_HAS_${backend})
      file(GLOB own CONFIGURE_DEPENDS ${folder}/${subfolder}/*.cpp ${folder}/${subfolder}/*.cu)
      list(REMOVE_ITEM sources ${folder}/without_${backend}.cpp)
      list(APPEND sources ${own})
      list(APPEND module_LIBRARIES stallmap_needs_${backend})
    endif()
  endforeach()
  foreach(entry IN LISTS STALLMAP_LAYERS)
    string(REPLACE ":" ";" entry ${entry})
    list(GET entry 0 other)
    list(GET entry 1 layer)
    if(layer LESS module_LAYER)
      list(APPEND module_LIBRARIES stallmap_${other})
    endif()
  endforeach()

  add_library(stallmap_${name} STATIC ${sources})
  target_include_directories(stallmap_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
  target_link_libraries(stallmap_${name} PUBLIC ${module_LIBRARIES} PRIVATE stallmap_warnings)
  set(STALLMAP_LAYERS ${STALLMAP_LAYERS} ${name}:${module_LAYER}:${module_FOLDER} PARENT_SCOPE)
endfunction()
