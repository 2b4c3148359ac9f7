stallmap_feature(FOLDERS hangs HOT step_log.cpp trainer.cpp USES links)

# The recorder's files, as a list of {path, text}.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/recorder recorder/*.py)
foreach(file IN LISTS files)
  file(READ recorder/${file} text)
  string(APPEND entries "{\"${file}\", R\"embedded(${text})embedded\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS recorder/${file})
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/recorder.inc CONTENT "@entries@" @ONLY)
target_include_directories(stallmap_watch PRIVATE ${PROJECT_BINARY_DIR}/embedded)
# So that a change to the recorder compiles one small file.
set_property(SOURCE recorder_files.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
