# shellcheck shell=bash
# The set-up that jobs/quickstart, tests/run and .ci/lint share. Source it; it writes only to standard error.
#
#   STALLMAP_BUILD        the build folder (default: build/)
#   STALLMAP_JOBS         how many compilers run at once (default: as many as CPUs and memory allow)
#   STALLMAP_CMAKE_FLAGS  more flags for CMake, such as -DSTALLMAP_CUDA=OFF

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
STALLMAP_BUILD=$(realpath -m "${STALLMAP_BUILD:-$root/build}")
export STALLMAP_BUILD

# PACKAGE, or PACKAGE:COMMAND where a site's own copy on PATH will do as well.
build_packages=(
  build-essential:c++ cmake:cmake ninja-build:ninja pkg-config:pkg-config libopenmpi-dev:mpicc openmpi-bin:mpirun
  libhdf5-dev libboost-program-options-dev libhwloc-dev libfmt-dev libyaml-cpp-dev nlohmann-json3-dev
  libibverbs-dev libicu-dev libjpeg-dev libpng-dev liburing-dev libzstd-dev rapidjson-dev zlib1g-dev
  libcurl4-openssl-dev libssl-dev libzip-dev python3-pip
)
test_build_packages=(libgtest-dev libgmock-dev libmpich-dev)
test_run_packages=(python3-h5py python3-pytest python3-pil python3-pandas python3-venv iproute2:ip git:git
  file:file groff-base:groff environment-modules:modulecmd)
# For the test cluster, which only root can bring up.
if ((EUID == 0)); then
  test_build_packages+=(libfuse3-dev)
  test_run_packages+=(e2fsprogs:mkfs.ext4 sshfs:sshfs socat:socat openssh-sftp-server munge:munged slurm-wlm:slurmctld)
fi
machine_packages=(qemu-system-x86:qemu-system-x86_64 busybox-static cpio:cpio kmod:depmod xz-utils:xz
  ibverbs-providers ibverbs-utils:ibv_devinfo perftest:ib_write_bw)
guest_modules=(virtio_pci 9pnet_virtio 9p virtio_net crc32_generic rdma_rxe ib_uverbs rdma_ucm sch_netem brd)
# shellcheck disable=SC2034 # the scripts of .ci use it
lint_packages=(git:git clang-format:clang-format clang-tidy:clang-tidy shellcheck:shellcheck python3-venv)

say() { echo "${0##*/}: $*" >&2; }

has() { command -v "$1" >/dev/null; }

is_present() {
  if [[ $1 == *:* ]] && has "${1#*:}"; then return; fi
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "${1%:*}" 2>/dev/null) =~ (^|$'\n')installed ]]
}

# Asks for a password only from a member of an administrators' group: clusters report other attempts.
can_sudo() {
  has sudo || return
  if [[ -t 0 && " $(id -Gn) " =~ \ (sudo|admin|wheel)\  ]]; then return; fi
  sudo -n -l env >/dev/null 2>&1
}

apt_install() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  has apt-get || return
  if ((EUID != 0)); then
    can_sudo || return
    apt=(sudo "${apt[@]}")
  fi
  say "installing $*"
  # One unreachable source fails the update, though the others may have all that is needed.
  [[ -n ${apt_updated:-} ]] || "${apt[@]}" update >&2 || true
  apt_updated=1
  "${apt[@]}" install -y --no-install-recommends "$@" >&2
}

install_missing() {
  local entry missing=()
  for entry in "$@"; do
    is_present "$entry" || missing+=("${entry%:*}")
  done
  if ((${#missing[@]} > 0)) && ! apt_install "${missing[@]}"; then
    say "cannot install packages here, so going on with what there is. Not found as packages: ${missing[*]}"
    say "if a step fails for want of one, load its module or add its folder to CMAKE_PREFIX_PATH"
  fi
}

# A compiler can take 1 GiB.
job_count() {
  local cpus gib limit
  cpus=$(env -u OMP_NUM_THREADS nproc)
  gib=$(awk '/^MemAvailable:/ { print int($2 / 1048576) }' /proc/meminfo)
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit >> 30 < gib)); then gib=$((limit >> 30)); fi
  echo "${STALLMAP_JOBS:-$((gib < 1 ? 1 : (gib < cpus ? gib : cpus)))}"
}

# Slim CUDA toolkits lack nvml.h and cufile.h. NVIDIA's own packages of them are on conda-forge and on PyPI.
install_gpu_headers() {
  local nvcc conda folder=$STALLMAP_BUILD/gpu-headers
  if [[ ${STALLMAP_CMAKE_FLAGS:-} == *STALLMAP_CUDA=OFF* ]]; then return; fi
  nvcc=$(PATH=${CUDA_HOME:-/nonexistent}/bin:$PATH:/usr/local/cuda/bin command -v nvcc) || return 0
  local places=("$(dirname "$(realpath "$nvcc")")/../include" /usr/include "$folder/include")
  has_header() { [[ -n $(find -L "${places[@]}" -maxdepth 1 -name "$1" 2>/dev/null) ]]; }
  if has_header nvml.h && has_header cufile.h; then return; fi
  say "installing nvml.h and cufile.h into $folder"
  rm -rf "$folder/packages"
  mkdir -p "$folder/include"
  conda=$(command -v micromamba mamba conda | sed -n 1p) || true
  { [[ -n $conda ]] && timeout 300 "$conda" create --quiet --yes --prefix "$folder/packages" --override-channels \
    --channel conda-forge --no-deps cuda-nvml-dev libcufile-dev >&2; } ||
    timeout 300 python3 -m pip install --quiet --no-deps --target "$folder/packages" nvidia-nvml-dev nvidia-cufile >&2 ||
    say "cannot get them, so there will be no GPU telemetry; install the toolkit's NVML and cuFile headers"
  find "$folder/packages" \( -name nvml.h -o -name cufile.h \) -exec cp {} "$folder/include" \; 2>/dev/null || true
}

# Debian has no Arrow. Its makers' package on PyPI holds the libraries and the headers.
install_arrow() {
  local folder=$STALLMAP_BUILD/arrow
  if [[ -d $folder/pyarrow || ${STALLMAP_CMAKE_FLAGS:-} == *STALLMAP_ARROW=* ]]; then return; fi
  if pkg-config --exists "parquet >= 21" 2>/dev/null; then return; fi
  say "installing Arrow into $folder"
  timeout 300 python3 -m pip install --quiet --no-deps --no-compile --disable-pip-version-check --only-binary :all: \
    --target "$folder" "pyarrow>=21" >&2 || say "cannot get it, so Parquet and Arrow files will be refused"
}

# configure [CMAKE_FLAG...]
configure() {
  local flags
  if [[ -n ${STALLMAP_CONFIGURED:-} ]]; then return; fi
  read -ra flags <<<"${STALLMAP_CMAKE_FLAGS:-}"
  if [[ ! -f $STALLMAP_BUILD/CMakeCache.txt ]]; then
    if has ninja; then flags+=(-G Ninja); fi
    if has ccache; then flags+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  fi
  cmake -S "$root" -B "$STALLMAP_BUILD" "$@" "${flags[@]}" >&2
}

# build [CMAKE_BUILD_FLAG...]
build() {
  cmake --build "$STALLMAP_BUILD" --parallel "$(job_count)" "$@" >&2
}

# install_build_needs [PACKAGE...]
install_build_needs() {
  local fetching
  install_gpu_headers &
  fetching=$!
  install_missing "${build_packages[@]}" "$@"
  install_arrow
  wait "$fetching"
}

install_test_packages() { install_build_needs "${test_build_packages[@]}" "${test_run_packages[@]}" "$@"; }

# python_with MODULES: prints an interpreter that can import them. apt's modules belong to /usr/bin/python3,
# which need not be the python3 on PATH.
python_with() {
  local python
  for python in python3 /usr/bin/python3; do
    if "$python" -c "import $1" 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  say "found no python3 that can import $1"
  return 1
}

# The analysis package and the tests' own needs, over the system's pytest, h5py and pandas.
install_test_environment() {
  local venv=$STALLMAP_BUILD/venv wanted python
  install_missing "${test_run_packages[@]}" "$@"
  install_missing chromium:chromium fonts-dejavu-core
  python=$(python_with "pytest, h5py, pandas, PIL") || return
  wanted=$(cat "$root/tests/requirements.txt" "$root/analysis/pyproject.toml")
  if [[ $(cat "$venv/installed" 2>/dev/null) == "$wanted" ]]; then return; fi
  "$python" -m venv --clear --system-site-packages "$venv" &&
    "$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check \
      --requirement "$root/tests/requirements.txt" --editable "$root/analysis" >&2 &&
    echo "$wanted" >"$venv/installed"
}

# environment NAME CONDA_PACKAGES PIP_PACKAGES: a Python or a program that the tests run stallmap against, in the build
# folder. It comes from conda-forge if there are such packages and a conda, and else from PyPI.
environment() {
  local folder=$STALLMAP_BUILD/$1 conda packages
  if [[ -e $folder/installed ]]; then return; fi
  say "installing $1 into $folder"
  rm -rf "$folder"
  conda=$(command -v micromamba mamba conda | sed -n 1p) || true
  if [[ -n $conda && -n $2 ]]; then
    read -ra packages <<<"$2"
    "$conda" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "${packages[@]}" >&2
  else
    read -ra packages <<<"$3"
    [[ -n $3 ]] && "$(python_with ensurepip)" -m venv "$folder" &&
      "$folder/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}" >&2
  fi && touch "$folder/installed" && return
  rm -rf "$folder"
  say "cannot install $1 here, so its tests will be skipped"
}

install_pytorch() { environment pytorch "python=3.12 pytorch-cpu torchvision" "torch torchvision"; }

install_object_store() { environment object-store seaweedfs ""; }

# unpack_guest_kernel FOLDER: leaves Debian's kernel there, and its modules numbered in the order of loading.
unpack_guest_kernel() (
  mkdir -p "$1/package" "$1/modules" && cd "$1/package" || exit
  package=$(apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" { print $2; exit }')
  [[ -n $package ]] && apt-get -qq -o APT::Sandbox::User=root download "$package" && dpkg-deb -x ./*.deb . || exit
  version=${package#linux-image-}
  [[ -e lib ]] || ln -s usr/lib lib
  depmod -b . "$version" || exit
  modprobe -C /dev/null -d "$PWD" -S "$version" --show-depends -a "${guest_modules[@]}" >order || exit
  awk '$1 == "insmod" && !seen[$2]++ { print 100 + NR, $2 }' order |
    while read -r number module; do cp "$module" "../modules/$number-${module##*/}"; done
  # An emulated CPU would take seconds of every boot to decompress it.
  image=boot/vmlinuz-$version
  start=$(LC_ALL=C grep -obUaP '\xfd7zXZ\x00' "$image" | awk -F: 'NR == 1 { print $1 + 1 }')
  xz -dc --single-stream <(tail -c "+${start:-1}" "$image") >../kernel || cp "$image" ../kernel
)

# For the test cluster's emulated machines. Their kernel is only unpacked, into the build folder.
install_machines() {
  local folder=$STALLMAP_BUILD/guest-kernel
  if ((EUID != 0)) || [[ $(uname -m) != x86_64 ]]; then return; fi
  install_missing "${machine_packages[@]}"
  if [[ $(cat "$folder/installed" 2>/dev/null) == "${guest_modules[*]}" ]]; then return; fi
  say "unpacking a kernel into $folder"
  rm -rf "$folder"
  if unpack_guest_kernel "$folder" >&2; then
    rm -rf "$folder/package"
    echo "${guest_modules[*]}" >"$folder/installed"
  else
    rm -rf "$folder"
    say "cannot get Debian's kernel here, so the tests on emulated machines will be skipped"
  fi
}

# For the long tests.
install_other_environments() {
  environment pytorch-oldest "python=3.9 pytorch-cpu=2.0.0 numpy<2" "torch==2.0.0 numpy<2"
  environment pytorch-newest "" "torch lightning transformers accelerate"
  environment apptainer apptainer ""
  "$STALLMAP_BUILD/pytorch/bin/python" -m pip install --quiet --disable-pip-version-check boto3 pyarrow >&2 || true
}

# prepare_tests [PACKAGE...]: installs and builds all that the tests need, and sets test_python.
# shellcheck disable=SC2034
prepare_tests() {
  local installing
  install_build_needs "${test_build_packages[@]}"
  configure -DSTALLMAP_TESTS=ON
  # What the compiler does not need is installed while it works, unless sudo may ask for a password.
  if ((EUID != 0)); then install_missing "${test_run_packages[@]}" chromium:chromium fonts-dejavu-core "$@"; fi
  (
    install_test_environment "$@" && status=0 || status=$?
    install_machines
    install_pytorch
    install_object_store
    exit "$status"
  ) &
  installing=$!
  build
  if wait "$installing"; then
    test_python=$STALLMAP_BUILD/venv/bin/python
  else
    say "cannot install the analysis package here, so its tests will be skipped"
    test_python=$(python_with "pytest, h5py, pandas, PIL")
  fi
}
