# Installs every library that the program and its parts need beside the parts, but for the C library's.

# RPATH, unlike RUNPATH, comes before LD_LIBRARY_PATH, on which a site's modules may have older libraries of the same
# names. MPI, NCCL and cuBLAS are not in the folder, so LD_LIBRARY_PATH still chooses those.
target_link_options(stallmap PRIVATE LINKER:--disable-new-dtags)

list(TRANSFORM parts REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE part_files)
string(CONFIGURE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:stallmap>" MODULES @part_files@
    RESOLVED_DEPENDENCIES_VAR libraries CONFLICTING_DEPENDENCIES_PREFIX ignored DIRECTORIES "@STALLMAP_PACK_FROM@"
    PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|pthread|rt|resolv|util|cudart|arrow|parquet)\\.so.*)$")
  list(APPEND libraries ${ignored_FILENAMES})
  foreach(library IN LISTS libraries)
    # A wheel cannot hold links, so each file goes by the name that is asked for.
    get_filename_component(soname ${library} NAME)
    file(REAL_PATH "@STALLMAP_PACK_FROM@/${soname}" library)
    file(INSTALL ${library} DESTINATION "${CMAKE_INSTALL_PREFIX}/@part_install_folder@" TYPE PROGRAM RENAME ${soname})
    list(APPEND sonames "${soname}")
  endforeach()

  # Their makers' terms go with them.
  set(notices "${CMAKE_INSTALL_PREFIX}/@CMAKE_INSTALL_DOCDIR@/third-party")
  list(JOIN sonames "|" sonames)
  string(REPLACE "+" "\\+" sonames "${sonames}")
  file(GLOB packages "@STALLMAP_PACK_FROM@/../conda-meta/*.json")
  foreach(package IN LISTS packages)
    file(READ ${package} record)
    if(package MATCHES "/(nlohmann_json|rapidjson)-" OR
        record MATCHES "lib/(${sonames}|lib(cudart|cublas|nccl).so.[0-9]+)\"")
      foreach(key name license extracted_package_dir)
        string(JSON ${key} GET "${record}" ${key})
      endforeach()
      file(GLOB texts ${extracted_package_dir}/info/licenses/*)
      file(COPY ${texts} DESTINATION ${notices}/${name})
      file(WRITE ${notices}/${name}/terms.txt "${license}\n")
    endif()
  endforeach()
  file(GLOB texts "@STALLMAP_PACK_FROM@/../share/licenses/lib*")
  file(COPY ${texts} DESTINATION ${notices}/gcc)
  file(GLOB texts "@arrow_folder@-*.dist-info/licenses/*")
  file(COPY ${texts} DESTINATION ${notices}/arrow)
]] copying @ONLY)
install(CODE "${copying}")
