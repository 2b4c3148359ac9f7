# rattler-build build --recipe packaging/conda
# It builds the checkout that it lies in, once for each line of `mpi` in variants.yaml.
package:
  name: stallmap
  version: 0.1.0

source:
  path: ../..

build:
  string: ${{ mpi }}_py${{ python | version_to_buildstring }}_${{ hash }}
  script:
    env:
      STALLMAP_NEEDS_PROGRAM: "1"
    content:
      - unset CUDAARCHS
      - mkdir pmix && cp "$BUILD_PREFIX"/include/pmix*.h pmix
      - >-
        $PYTHON -m pip install . --verbose --no-deps --no-build-isolation -C cmake.define.STALLMAP_CUDA=ON
        -C "cmake.define.MPI_CXX_COMPILER=$PREFIX/bin/mpicxx" -C "cmake.define.PMIX_INCLUDE_DIR=$PWD/pmix"

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ compiler("cuda") }}
    - ${{ stdlib("c") }}
    - cmake >=3.22
    - ninja
    - pkg-config
    - openmpi 5.0.3.* # the last package that has pmix.h, which is all that is taken from it
  host:
    - python
    - pip
    - scikit-build-core >=1
    - ${{ mpi }}
    - cuda-version ${{ cuda_compiler_version }}.*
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
    - libarrow
    - libparquet
    - rdma-core
  run:
    - python
    - h5py >=3.5
    - jinja2 >=3.0
    - numpy >=1.21
    - pandas >=1.3
    - plotly >=5.15

tests:
  - python:
      imports: [stallmap]
      pip_check: false
  - script:
      - stallmap run --device emulated --time 5s --output run.h5
      - stallmap html run.h5 --output page.html

about:
  summary: Finds what stalls the GPUs of a cluster
