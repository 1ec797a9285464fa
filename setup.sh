#!/usr/bin/env bash
# Installs what Sarek needs on Debian 12, builds it in build/, and runs it.
set -euo pipefail
cd "$(dirname "$0")"

usage() {
  cat <<END
usage: ./setup.sh COMMAND
  build    build the library, build/bin/sarek and build/bin/sarek-nvcc
  demo     build, run an unedited CUDA program, and compare kernels unfused and fused
  package  build, then make the Debian package build/sarek_*.deb
  wheel    build the Python package, as build/wheel/sarek-*.whl
  test     build everything, and run the tests
  bench    time whole workloads in every way, on the best device or on SAREK_DEVICE
  gpu      check and time Sarek on this machine's GPU, in 8 minutes; writes build/sarek-gpu.json
  kit      pack the same for another machine, as build/kit and build/sarek-kit.tar.gz
  rehearse run that kit briefly on the drivers' doubles, PoCL and lavapipe
  no-clang run the conformance suite on a build without the front end, from IR text
  threads  run the tests of queues, submissions and load under ThreadSanitizer
  sanitize run the tests under AddressSanitizer and UndefinedBehaviorSanitizer
  fuzz     run libFuzzer on the readers of IR text, programs, arrays, cache entries and lists
  lint     run clang-format and clang-tidy on all code, and shellcheck, ruff and mypy on the scripts
Each first installs the Debian packages that it needs, through sudo unless you are root.
END
}

build_packages=(
  g++ cmake ninja-build ccache pkg-config
  clang-19 libclang-19-dev libclang-common-19-dev llvm-19-dev libpolly-19-dev libzstd-dev zlib1g-dev
  libabsl-dev libisl-dev libgmp-dev libsleef-dev libcli11-dev nlohmann-json3-dev
  libgtest-dev libgmock-dev libbenchmark-dev libpcre2-dev
  opencl-c-headers libvulkan-dev glslang-dev glslang-tools spirv-tools
)
# Debian has HIP for x86-64 only.
[[ $(uname -m) != x86_64 ]] || build_packages+=(libamdhip64-dev)
debian_packages=(dpkg-dev file)
python_packages=(python3-dev python3-pip)
test_packages=(
  ocl-icd-opencl-dev pocl-opencl-icd mesa-opencl-icd oclgrind
  mesa-vulkan-drivers vulkan-validationlayers
  chromium clinfo clblast-tests python3-pyopencl
  libclblast-dev libopenmpi-dev openmpi-bin libthrust-dev libcu++-dev git "${debian_packages[@]}"
  "${python_packages[@]}"
)
lint_packages=(clang-format-19 clang-tidy-19 shellcheck python3-pip libomp-19-dev)
kit_packages=(python3 git ocl-icd-libopencl1 libvulkan1 libegl1)
bench_packages=(libomp-19-dev ocl-icd-opencl-dev pocl-opencl-icd python3)

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "==> This is not Debian, so install the equivalents of these yourself: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then
    echo "==> All Debian packages that this needs are installed"
    return
  fi
  echo "==> Installing with apt-get: ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Without a toolkit, NVIDIA's own Python packages supply cuda.h and NVRTC.
install_cuda_headers() {
  local root
  for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda /usr build/sdk/nvidia/cu13; do
    [[ ! -f $root/include/nvrtc.h ]] || return 0
  done
  install_packages python3-pip
  echo "==> Installing NVRTC and CUDA's headers from PyPI into build/sdk"
  python3 -m pip install --quiet --no-deps --target build/sdk \
    nvidia-cuda-{nvrtc,runtime,crt,cccl}'==13.0.*' ||
    echo "==> That failed, so the build will have no CUDA back end"
}

# The compiler's parts do not pin each other, and cuda_fp16.h needs CCCL.
install_nvcc() {
  PATH=$PATH:$PWD/build/sdk/nvcc/nvidia/cu13/bin
  local missing=()
  command -v nvcc >/dev/null || missing+=(nvidia-{cuda-nvcc,nvvm,cuda-crt,cuda-runtime,cuda-cccl}'==13.0.*')
  command -v cuobjdump >/dev/null && command -v nvdisasm >/dev/null ||
    missing+=(nvidia-cuda-{cuobjdump,nvdisasm}'==13.*')
  ((${#missing[@]} != 0)) || return 0
  install_packages python3-pip
  echo "==> Installing NVIDIA's tools from PyPI into build/sdk: ${missing[*]}"
  python3 -m pip install --quiet --no-deps --target build/sdk/nvcc "${missing[@]}" ||
    echo "==> That failed, so what needs them is left out"
}

# What the extension and its tests need. pyproject.toml has the same release of nanobind.
install_python_packages() {
  install_packages "${python_packages[@]}"
  python_sdk=$PWD/build/sdk/python$(python3 -c 'import sys; print(*sys.version_info[:2], sep=".")')
  [[ ! -d $python_sdk/nanobind ]] || return 0
  echo "==> Installing nanobind, NumPy and pytest from PyPI into build/sdk"
  python3 -m pip install --quiet --no-compile --target "$python_sdk" \
    'nanobind==3.1.*' 'numpy==2.*' 'ml_dtypes==0.*' 'pytest==9.*'
}

# install_from_conda FOLDER PACKAGE A_FILE_OF_IT
install_from_conda() {
  [[ ! -e build/sdk/$1/$3 ]] || return 0
  if [[ $(uname -m) != x86_64 ]] || ! command -v micromamba >/dev/null; then
    echo "==> The tests with $2 are left out: it needs micromamba and x86-64"
    return
  fi
  echo "==> Installing conda-forge's $2 into build/sdk"
  micromamba create --yes --quiet --prefix "$PWD/build/sdk/$1" -c conda-forge "$2"
}

configure() {
  install_packages "${build_packages[@]}" "$@"
  install_cuda_headers
  cmake --preset default --log-level=WARNING
}

build() {
  echo "==> Building in build/; the first time takes a few minutes"
  cmake --build --preset default --parallel "$(nproc)" --target "$@"
}

pack_kit() {
  build sarek_cli sarek_conformance sarek_sequences sarek_ways sarek_applications
  benchmarks/scripts/pack_kit.py build
}

# From the archive and in a folder of its own, as on the machine with the GPU.
rehearse_kit() {
  local root=$PWD status=0
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  tar -xzf build/sarek-kit.tar.gz -C "$folder"
  cd "$folder"
  export LD_LIBRARY_PATH=$root/build/doubles
  kit/run --rehearse --devices cuda,hip,opencl,vulkan || status=$?
  cp sarek-gpu.json "$root/build/sarek-rehearsal.json"
  ((status == 0)) || exit $status
  PYTHONPATH=$folder/kit python3 "$root/tests/kit/kit_test.py"
}

# conform_from_ir FOLDER FILTER COMMAND...
# The ordinary build leaves the tests' kernels as IR, so that the command needs no front end.
conform_from_ir() {
  export SAREK_DEVICE=cpu SAREK_TEST_IR=$1
  rm -rf "$1" && mkdir "$1"
  build/bin/sarek_conformance --gtest_brief=1 "--gtest_filter=$2"
  "${@:3}" --gtest_brief=1 "--gtest_filter=$2"
}

check_without_clang() {
  cmake --preset no-frontend --log-level=WARNING
  cmake --build --preset no-frontend --parallel "$(nproc)" --target sarek
  conform_from_ir build-no-frontend/ir '*' env LD_LIBRARY_PATH=build-no-frontend/lib \
    SAREK_TEST_CHECKER=/build-no-frontend/lib/ build/bin/sarek_conformance
}

check_threads() {
  local fixed_addresses=(setarch -R)
  cmake --preset threads --log-level=WARNING
  cmake --build --preset threads --parallel "$(nproc)" --target sarek_conformance
  # GCC 12's sanitizer cannot start on kernels that randomise addresses widely.
  setarch -R true 2>/dev/null || fixed_addresses=()
  SAREK_CACHE_MIB=0 conform_from_ir build/threads/ir \
    'Queues.*:Submissions.*:Replay.*:Interop.*:Load.Threads*' \
    "${fixed_addresses[@]}" build/threads/bin/sarek_conformance
}

check_python() {
  local tools=$PWD/build/sdk/python
  [[ -d $tools/mypy ]] || python3 -m pip install --quiet --target "$tools" 'ruff==0.14.*' 'mypy==1.18.*'
  local folders=(benchmarks/scripts runtime/python tests/kit tests/compat tests/python)
  "$tools/bin/ruff" check --no-cache "${folders[@]}"
  "$tools/bin/ruff" format --no-cache --diff "${folders[@]}"
  PYTHONPATH=$tools:$python_sdk python3 -m mypy --cache-dir build/mypy-package runtime/python/sarek
  PYTHONPATH=$tools python3 -m mypy --cache-dir build/mypy \
    --config-file benchmarks/scripts/pyproject.toml benchmarks/scripts tests/kit
}

sources() {
  find backends benchmarks docs ir jit policy runtime tests -name "$1" | sort
}

# clang-tidy spends most of its time in other people's headers, so it first reads a folder's files as
# one. If that finds anything, if only two private names that clash, it takes them one by one.
tidy_folder() {
  local tidy=(clang-tidy-19 -p build/lint --quiet --extra-arg=-fno-caret-diagnostics)
  local file files=() others=()
  # These hold several programs, each with its own flags.
  if [[ $1 =~ ^(benchmarks|docs/examples|tests/doubles)$ ]]; then
    "${tidy[@]}" "$1"/*.cc
    return
  fi
  for file in "$1"/*.cc; do
    # The first stands in for the rest of its folder, and the second has flags of its own.
    if [[ $file == */absent.cc || $file == tests/runtime/allocations_test.cc ]]; then "${tidy[@]}" "$file" || return; else files+=("$file"); fi
  done
  for file in "${files[@]:1}"; do others+=("--extra-arg=-include$PWD/$file"); done
  "${tidy[@]}" --checks=-bugprone-suspicious-include "${others[@]}" "${files[0]}" &>/dev/null ||
    "${tidy[@]}" "${files[@]}"
}

case "${1:-}" in
  build)
    configure libomp-19-dev libthrust-dev libcu++-dev
    build sarek_cli sarek_toolkit
    ;;
  demo)
    configure
    build sarek_cli sarek_nvcc sarek_cudart
    echo "==> build/bin/sarek-nvcc -O2 docs/examples/heat.cu -o build/heat"
    build/bin/sarek-nvcc -O2 docs/examples/heat.cu -o build/heat
    echo "==> SAREK_COMPILE=synchronous build/bin/sarek exec --explain --report build/heat.json -- build/heat"
    SAREK_COMPILE=synchronous build/bin/sarek exec --explain --report build/heat.json -- build/heat
    cat build/heat.json
    echo "==> build/bin/sarek bench docs/examples/layer.json --explain"
    build/bin/sarek bench docs/examples/layer.json --explain
    ;;
  test)
    install_from_conda lavapipe 'mesa-lavapipe=26' share/vulkan
    install_from_conda hip 'hip-runtime-amd=6.3' lib/libhiprtc.so
    install_python_packages
    configure "${test_packages[@]}"
    install_nvcc
    build all
    ctest --preset default --parallel "$(nproc)"
    ;;
  package)
    configure "${debian_packages[@]}"
    build sarek_cli sarek_toolkit
    cpack --config build/CPackConfig.cmake -B build
    ;;
  wheel)
    install_packages "${build_packages[@]}" "${python_packages[@]}"
    install_cuda_headers
    echo "==> Building a wheel; the first time takes a few minutes"
    # With the default preset's flags, and beside build/, so that ccache has the objects.
    CXX=${CXX:-c++} CCACHE_BASEDIR=$PWD CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) SKBUILD_BUILD_DIR=build-wheel \
      CMAKE_ARGS='-DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DSAREK_WERROR=ON' \
      python3 -m pip wheel --no-deps --wheel-dir build/wheel .
    ;;
  bench)
    configure "${bench_packages[@]}"
    build sarek_workloads
    echo "==> Timing the workloads; that takes a few minutes"
    build/bin/sarek_workloads --benchmark_out=build/workloads.json "${@:2}"
    benchmarks/scripts/chart.py build/workloads.json build/workloads.svg
    echo "==> The chart is build/workloads.svg"
    ;;
  gpu)
    configure "${kit_packages[@]}"
    pack_kit
    build/kit/run --out build/sarek-gpu.json "${@:2}"
    ;;
  kit)
    configure "${kit_packages[@]}"
    pack_kit
    ;;
  rehearse)
    configure "${test_packages[@]}" "${kit_packages[@]}"
    install_nvcc
    build double_cuda double_nvrtc double_amdhip64 double_hiprtc
    pack_kit
    rehearse_kit
    ;;
  no-clang)
    configure
    build sarek_conformance
    check_without_clang
    ;;
  threads)
    configure
    build sarek_conformance
    check_threads
    ;;
  sanitize)
    configure "${test_packages[@]}"
    cmake --preset sanitize --log-level=WARNING
    cmake --build --preset sanitize --parallel "$(nproc)"
    ctest --preset sanitize --parallel "$(nproc)" "${@:2}"
    ;;
  fuzz)
    configure libclang-rt-19-dev
    build sarek_cli
    cmake --preset fuzz --log-level=WARNING
    cmake --build --preset fuzz --parallel "$(nproc)"
    tests/fuzz/run build/fuzz/bin/sarek_fuzz build/bin/sarek
    ;;
  lint)
    install_python_packages
    configure "${test_packages[@]}" "${lint_packages[@]}"
    cmake --preset lint --log-level=WARNING
    echo "==> Checking scripts, format and lint"
    shellcheck setup.sh .ci/run tests/fuzz/run tests/package/check
    check_python
    { sources '*.cc' && sources '*.h' && find runtime/compat tests/compat -name '*.cu*'; } | xargs clang-format-19 --dry-run --Werror
    export -f tidy_folder
    # shellcheck disable=SC2016
    sources '*.cc' | xargs dirname | sort -ru | xargs -P "$(nproc)" -n 1 bash -c 'tidy_folder "$0"'
    ;;
  -h | --help)
    usage
    ;;
  *)
    usage >&2
    exit 2
    ;;
esac
