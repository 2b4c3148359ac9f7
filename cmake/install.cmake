# What cmake --install and every package hold. The tree can be moved as a whole.

# A wheel has the Python package, and a stallmap-html, in pip's places. So those two are a component by themselves.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)

list(TRANSFORM STALLMAP_PARTS PREPEND stallmap_part_ OUTPUT_VARIABLE parts)
set_property(TARGET stallmap PROPERTY INSTALL_RPATH "$ORIGIN/${parts_from_program}")
set_property(TARGET ${parts} PROPERTY INSTALL_RPATH "$ORIGIN")
if(STALLMAP_PACK_FROM)
  include(${CMAKE_CURRENT_LIST_DIR}/portable.cmake)
else()
  set_property(TARGET stallmap APPEND PROPERTY INSTALL_RPATH ${gpu_library_folder})
  set_property(TARGET stallmap ${parts} PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
  if(arrow_libraries)
    set_property(TARGET stallmap_part_arrow PROPERTY INSTALL_RPATH_USE_LINK_PATH OFF)
  endif()
endif()
install(TARGETS stallmap)
install(TARGETS ${parts} DESTINATION ${part_install_folder})
stallmap_install_cudart(${part_install_folder})
install(PROGRAMS ${arrow_libraries} DESTINATION ${part_install_folder})

file(RELATIVE_PATH analysis_from_program ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/analysis)
configure_file(src/html/stallmap-html.in stallmap-html @ONLY)
file(RELATIVE_PATH analysis_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/stallmap/analysis)
configure_file(src/html/stallmap-html.in to-install/stallmap-html @ONLY)
install(PROGRAMS ${PROJECT_BINARY_DIR}/to-install/stallmap-html TYPE BIN COMPONENT python)
install(DIRECTORY analysis DESTINATION ${CMAKE_INSTALL_DATADIR}/stallmap COMPONENT python REGEX "cache_*$" EXCLUDE)

# A build host that cannot run the program goes without the man page.
add_custom_command(TARGET stallmap POST_BUILD VERBATIM
  COMMAND sh -c "\"$0\" --man >stallmap.1 || rm stallmap.1" $<TARGET_FILE:stallmap>)
install(FILES ${PROJECT_BINARY_DIR}/stallmap.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 OPTIONAL)

set(shared ${CMAKE_INSTALL_DATADIR})
install(FILES packaging/completion.sh DESTINATION ${shared}/bash-completion/completions RENAME stallmap)
install(FILES packaging/modulefile DESTINATION ${shared}/modulefiles/stallmap RENAME ${PROJECT_VERSION})
install(FILES jobs/diagnose.sbatch jobs/nightly.sbatch jobs/signoff.sbatch jobs/sweep.sbatch jobs/slurm.sh
  jobs/site.example.sh jobs/node-check.example.sh jobs/example.conf DESTINATION ${shared}/stallmap/jobs)
install(PROGRAMS jobs/nightly jobs/node-check DESTINATION ${shared}/stallmap/jobs)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC)
