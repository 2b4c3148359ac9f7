add_library(stallmap_warnings INTERFACE)
target_compile_options(stallmap_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wconversion;-Wnon-virtual-dtor>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  # It warns falsely about joining strings (GCC bug 105329).
  target_compile_options(stallmap_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict;-Wno-array-bounds;-Wno-stringop-overflow>")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # It asks for an initialiser for a row's empty base, which has no name to give it by.
  target_compile_options(stallmap_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers>")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # It warns of every reference that a view or a lookup by a temporary key returns.
  target_compile_options(stallmap_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND STALLMAP_UNITY)
  # It takes each source of a unity file for a header.
  target_compile_options(stallmap_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # It otherwise spends a tenth of its time on collecting its own garbage.
  target_compile_options(stallmap_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:--param=ggc-min-heapsize=600000>")
endif()
if(STALLMAP_WERROR)
  target_compile_options(stallmap_warnings INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=-Werror>")
endif()

# One precompiled header serves every module. Threads and fmt bring flags that it must have been built with.
set(common_headers algorithm chrono cmath condition_variable filesystem functional map memory optional set span
  thread variant fmt/format.h)
list(TRANSFORM common_headers REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
file(CONFIGURE OUTPUT common_headers.cpp CONTENT "")
add_library(stallmap_common_headers OBJECT ${PROJECT_BINARY_DIR}/common_headers.cpp)
target_link_libraries(stallmap_common_headers PRIVATE fmt::fmt Threads::Threads stallmap_warnings)
target_precompile_headers(stallmap_common_headers PRIVATE ${common_headers})

# stallmap_module(FOLDER LAYER n [FOLDERS subfolder...] [HOT file...] [USES feature...] [BACKEND subfolder...] [LIBRARIES ...])
#
# Makes the library stallmap_NAME, after the folder's last part, and links it to every module of a lower layer.
# Its sources are those of the folder, of judge/ and of FOLDERS.
# A BACKEND is a subfolder that is built where its toolkit was found. One that needs the CUDA runtime goes into the
# CUDA part; any other goes into the library, and is replaced by without_<name>.cpp where it cannot be built.
# HOT names the files, or patterns of them, that work on each byte, sample or message. The rest are optimised less,
# which halves their build time. The global property STALLMAP_LAYERS collects "NAME:n:FOLDER:USES" for the test
# that checks the includes.
function(stallmap_module path)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "LAYER" "FOLDERS;HOT;USES;BACKEND;LIBRARIES")
  get_filename_component(name ${path} NAME)
  set(folder ${PROJECT_SOURCE_DIR}/${path})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/judge/*.cpp)
  foreach(subfolder IN LISTS module_FOLDERS)
    file(GLOB own CONFIGURE_DEPENDS ${folder}/${subfolder}/*.cpp)
    list(APPEND sources ${own})
  endforeach()
  list(REMOVE_ITEM sources ${folder}/main.cpp)
  foreach(subfolder IN LISTS module_BACKEND)
    get_filename_component(backend ${subfolder} NAME)
    file(GLOB own CONFIGURE_DEPENDS ${folder}/${subfolder}/*.cpp ${folder}/${subfolder}/*.cu)
    if(STALLMAP_HAS_${backend} AND backend IN_LIST cuda_part_backends)
      target_sources(stallmap_part_cuda PRIVATE ${own})
      # From 3.31 on, CMake would join these too.
      list(FILTER own INCLUDE REGEX "\\.cu$")
      set_property(SOURCE ${own} TARGET_DIRECTORY stallmap_part_cuda PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
      target_link_libraries(stallmap_part_cuda PRIVATE stallmap_needs_${backend})
    elseif(STALLMAP_HAS_${backend})
      list(REMOVE_ITEM sources ${folder}/without_${backend}.cpp)
      list(APPEND sources ${own})
      list(APPEND module_LIBRARIES stallmap_needs_${backend})
    endif()
  endforeach()
  get_property(layers GLOBAL PROPERTY STALLMAP_LAYERS)
  foreach(entry IN LISTS layers)
    string(REPLACE ":" ";" entry ${entry})
    list(GET entry 0 other)
    list(GET entry 1 layer)
    if(layer LESS module_LAYER)
      list(APPEND module_LIBRARIES stallmap_${other})
    endif()
  endforeach()
  foreach(other IN LISTS module_USES)
    list(APPEND module_LIBRARIES stallmap_${other})
  endforeach()

  add_library(stallmap_${name} STATIC ${sources})
  target_include_directories(stallmap_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
  target_link_libraries(stallmap_${name} PUBLIC ${module_LIBRARIES} PRIVATE stallmap_warnings)
  target_precompile_headers(stallmap_${name} REUSE_FROM stallmap_common_headers)
  set_target_properties(stallmap_${name} PROPERTIES UNITY_BUILD ${STALLMAP_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(pattern IN LISTS module_HOT)
    file(GLOB_RECURSE hot ${folder}/${pattern})
    if(NOT hot)
      message(FATAL_ERROR "${path} has no ${pattern}, which it lists as HOT")
    endif()
    set_property(SOURCE ${hot} PROPERTY UNITY_GROUP hot)
    list(REMOVE_ITEM sources ${hot})
  endforeach()
  set_property(SOURCE ${sources} PROPERTY UNITY_GROUP rest)
  if(STALLMAP_UNITY)
    set(sources ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/stallmap_${name}.dir/Unity/unity_rest_cxx.cxx)
  endif()
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
  string(JOIN "," uses ${module_USES})
  set_property(GLOBAL APPEND PROPERTY STALLMAP_LAYERS ${name}:${module_LAYER}:${path}:${uses})
endfunction()

# A feature is a folder whose CMakeLists.txt calls this, with the options of stallmap_module().
function(stallmap_feature)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  stallmap_module(${path} LAYER ${feature_layer} ${ARGN})
endfunction()

# stallmap_features(LAYER n): adds every such folder, and writes every_feature.inc with their public headers.
function(stallmap_features)
  cmake_parse_arguments(PARSE_ARGV 0 features "" LAYER "")
  set(feature_layer ${features_LAYER})
  file(GLOB lists CONFIGURE_DEPENDS src/*/CMakeLists.txt collectives/*/CMakeLists.txt io/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    get_filename_component(name ${folder} NAME)
    add_subdirectory(${folder})
    string(APPEND includes "#include \"${folder}/${name}.hpp\"\n")
  endforeach()
  file(CONFIGURE OUTPUT embedded/every_feature.inc CONTENT "${includes}")
endfunction()

# stallmap_embed(MODULE FILE): the module can include "NAME.inc", which is the file's text as a string literal.
function(stallmap_embed module file)
  get_filename_component(name ${file} NAME)
  file(READ ${file} text)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  target_include_directories(stallmap_${module} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()
