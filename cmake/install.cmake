# What cmake --install and the CPack tarball hold. The tree can be moved as a whole.

set_target_properties(stallmap PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_property(TARGET stallmap PROPERTY INSTALL_RPATH "$ORIGIN/${parts_from_program}" ${gpu_library_folder})
install(TARGETS stallmap)
list(TRANSFORM STALLMAP_PARTS PREPEND stallmap_part_ OUTPUT_VARIABLE parts)
set_target_properties(${parts} PROPERTIES INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${parts} DESTINATION ${part_install_folder})
stallmap_install_cudart(${part_install_folder})
install(PROGRAMS ${arrow_libraries} DESTINATION ${part_install_folder})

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
install(DIRECTORY analysis DESTINATION ${shared}/stallmap REGEX "cache_*$" EXCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME stallmap-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/;/build[^/.]*/;__pycache__;_cache/")
include(CPack)
