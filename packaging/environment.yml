# All that building, running and testing stallmap needs, with no root. docs/installing.md has the commands.
name: stallmap
channels: [conda-forge, nodefaults]
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.22
  - ninja
  - pkg-config
  - openmpi >=5
  - hdf5 * nompi*
  - libboost-devel
  - libhwloc
  - libxml2-devel # hwloc.pc names it
  - icu
  - fmt
  - yaml-cpp
  - nlohmann_json
  - rapidjson
  - libjpeg-turbo
  - libpng
  - zlib
  - zstd
  - liburing
  - libcurl
  - openssl
  - libzip
  - libparquet
  - rdma-core
  # For the analysis package
  - python >=3.9
  - pip
  - flit-core
  - h5py
  - jinja2
  - pandas
  - plotly
  # For the tests
  - gtest
  - gmock
  - pillow
  - pytest
