# What packaging/portable/build compiles with, and the libraries that it packs.
channels: [conda-forge, nodefaults]
dependencies:
  - gcc =13
  - gxx =13
  - binutils
  - cmake >=3.22
  - ninja
  - pkg-config
  - python =3.12
  - pip
  - scikit-build-core >=1
  - wheel
  # CUDA 12 runs on drivers from 525 on, and 12.9 is the first that knows B300.
  - cuda-version =12.9
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvml-dev
  - libcublas-dev
  - libcufile-dev
  - nccl
  - hdf5 1.14.* nompi*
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
  - rdma-core
