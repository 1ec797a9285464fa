#!/usr/bin/env bash
# Installs what Sarek needs on Debian 12, builds it in build/, and runs it.
set -euo pipefail
cd "$(dirname "$0")"

usage() {
  cat <<END
usage: ./setup.sh COMMAND
  build   build the library and build/bin/sarek
  demo    build, then run CUDA kernels unfused and fused, and compare them
  test    build everything, and run the tests
  lint    run clang-format and clang-tidy on all code, and shellcheck on the scripts
Each first installs the Debian packages that it needs, through sudo unless you are root.
END
}

build_packages=(
  g++ cmake ninja-build ccache pkg-config
  libclang-19-dev libclang-common-19-dev llvm-19-dev libpolly-19-dev libzstd-dev zlib1g-dev
  libabsl-dev libsleef-dev libcli11-dev nlohmann-json3-dev
  libgtest-dev libgmock-dev libbenchmark-dev
)
lint_packages=(clang-format-19 clang-tidy-19 shellcheck)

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

configure() {
  install_packages "${build_packages[@]}" "$@"
  cmake --preset default --log-level=WARNING
}

build() {
  configure
  echo "==> Building in build/; the first time takes a few minutes"
  cmake --build --preset default --target "$1" --parallel "$(nproc)"
}

sources() {
  find backends benchmarks docs ir jit policy runtime tests -name "$1" | sort
}

case "${1:-}" in
  build)
    build sarek_cli
    ;;
  demo)
    build sarek_cli
    echo "==> build/bin/sarek bench docs/examples/layer.json --explain"
    build/bin/sarek bench docs/examples/layer.json --explain
    ;;
  test)
    build all
    ctest --preset default --parallel "$(nproc)"
    ;;
  lint)
    configure "${lint_packages[@]}"
    echo "==> Checking scripts, format and lint"
    shellcheck setup.sh .ci/run
    { sources '*.cc' && sources '*.h'; } | xargs clang-format-19 --dry-run --Werror
    sources '*.cc' | xargs -P "$(nproc)" -n 1 \
      clang-tidy-19 -p build --quiet --extra-arg=-fno-caret-diagnostics
    ;;
  -h | --help)
    usage
    ;;
  *)
    usage >&2
    exit 2
    ;;
esac
