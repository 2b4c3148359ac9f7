# What cpack makes: a tarball of the installed tree, or with -G DEB a Debian package.
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME stallmap-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The stallmap developers" CACHE STRING "The maintainer that a Debian package names")
set(CPACK_PACKAGE_DESCRIPTION
  "It watches a PyTorch job, or tests a cluster's nodes and links, and says\nwhether storage, CPU, the network or a GPU is the limit, and on which host.")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git/;/build[^/.]*/;__pycache__;_cache/")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
# What no file is linked to: a launcher, RDMA's libraries, and the page's Python.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "openmpi-bin | mpich, ibverbs-providers, python3-h5py, python3-jinja2, python3-pandas, python3-plotly")
include(CPack)
