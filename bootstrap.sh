#!/usr/bin/env bash
# Installs what is missing on Debian or Ubuntu, builds the program and the libraries, and then does what it is asked.
set -euo pipefail
cd "$(dirname "$0")"

usage() {
  cat <<'END'
Usage: ./bootstrap.sh COMMAND [CMAKE OPTIONS]

  demo    build, and run a small elastic model that leaves pictures in out/demo
  test    build, and run every test; then the C tests again under ASan and UBSan, and the fuzzers briefly
  fuzz    build the fuzzers, and run each for ten minutes
  lint    build, and run the formatters and linters
  check   lint, and then test
  deb     build, and leave a Debian package in build/
  wheel   leave a manylinux wheel in dist/
  build   only build
END
}

build_packages=(cmake ninja-build gcc libc6-dev pkg-config liblua5.4-dev libtcc-dev libsegyio-dev libpng-dev
  zlib1g-dev libgif-dev libcairo2-dev libjansson-dev libdlpack-dev fonts-dejavu-core)
test_packages=(libcmocka-dev g++ python3 make clang libomp-dev gfortran locales mpich openmpi-bin git dpkg-dev file
  strace)
lint_packages=(clang-format clang-tidy libomp-dev lua-check shellcheck git)
test_modules=(numpy cffi scipy pytest segyio obspy xarray scikit_build_core)
lint_modules=(ruff mypy)
wheel_modules=(auditwheel patchelf)

jobs=$(nproc)
target=all
python=python3
lists_updated=false

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    echo "bootstrap.sh: there is no sudo; run this as root, then try again: $*" >&2
    exit 1
  fi
}

update_lists() {
  $lists_updated || as_root apt-get update -q
  lists_updated=true
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "bootstrap.sh: this is not Debian or Ubuntu; assuming the equivalents of these are installed: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null) == *"ok installed"* ]] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}"
  update_lists
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${missing[@]}"
}

missing_modules() {
  "$python" -c 'import importlib.util as u, sys; print(*(m for m in sys.argv[1:] if not u.find_spec(m)))' "$@"
}

use_own_python() { [ ! -x build/venv/bin/pip ] || python=$PWD/build/venv/bin/python; }

has_distributions_python() {
  command -v apt-get >/dev/null &&
    { ! command -v python3 >/dev/null || [[ $(python3 -c 'import sys; print(sys.base_prefix)') == /usr ]]; }
}

# Modules are compiled when they are first imported, and most never are.
install_with_pip() {
  [ -x build/venv/bin/pip ] || python3 -m venv --system-site-packages build/venv
  use_own_python
  "$python" -m pip install -q --no-compile "$@"
}

# From the distribution where it has them and its own Python is in use, else into build/venv.
install_modules() {
  local module missing
  use_own_python
  read -ra missing <<<"$(missing_modules "$@")"
  [ ${#missing[@]} -gt 0 ] || return 0
  if has_distributions_python; then
    update_lists
    local packages=(python3-venv)
    for module in "${missing[@]}"; do
      [ "$module" != segyio ] || continue # Debian's misreads two-byte fields of little-endian headers
      [[ $(apt-cache policy "python3-$module") != *Candidate:\ [0-9]* ]] || packages+=("python3-$module")
    done
    install_packages "${packages[@]}"
    read -ra missing <<<"$(missing_modules "$@")"
    [ ${#missing[@]} -gt 0 ] || return 0
  fi
  install_with_pip "$@"
}

# PyPI's PyTorch brings gigabytes of CUDA libraries, so this is conda-forge's, with a Python of its own.
install_torch() {
  if [ -x build/torch/bin/pytest ] || python3 -c 'import torch' 2>/dev/null; then return 0; fi
  if command -v micromamba >/dev/null; then
    micromamba create -qy --no-pyc -p "$PWD/build/torch" -c conda-forge pytorch-cpu 'libblas=*=*openblas' cffi pytest
  else
    echo "bootstrap.sh: the tests of PyTorch will be skipped; install it, or micromamba, to run them" >&2
  fi
}

build() {
  local folder=$1 generator=()
  shift
  [ -f "$folder/CMakeCache.txt" ] || generator=(-G Ninja)
  cmake -S . -B "$folder" "${generator[@]}" --log-level=WARNING "$@"
  cmake --build "$folder" -j "$jobs" --target "$target"
}

# Each installer mostly waits, so they work side by side.
build_with_tests() {
  local packages=("${build_packages[@]}" "${test_packages[@]}") modules=("${test_modules[@]}") installers=() torch=
  [ "$command" = test ] || packages+=("${lint_packages[@]}") modules+=("${lint_modules[@]}")
  [ "$command" = lint ] || { install_torch & installers+=($!); }
  has_distributions_python || { install_modules "${modules[@]}" & installers+=($!); }
  install_packages "${packages[@]}"
  for installer in "${installers[@]}"; do wait "$installer"; done
  install_modules "${modules[@]}"
  [ ! -x build/torch/bin/pytest ] || torch=$PWD/build/torch/bin/python
  build build -DWAVESMITH_TESTS=ON -DWAVESMITH_PYTHON="$(command -v "$python")" -DWAVESMITH_TORCH_PYTHON="$torch" "$@"
}

build_fuzzers() {
  local folder=$1
  shift
  compgen -G "$(clang --print-runtime-dir)/libclang_rt.fuzzer*" >/dev/null || install_packages libclang-rt-dev
  target=fuzzers build "$folder" -DWAVESMITH_PYTHON="$(command -v "$python")" "$@" -DWAVESMITH_FUZZ=ON \
    -DCMAKE_C_COMPILER=clang
}

sources() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

lint() {
  sources '*.c' | xargs -0 -n 4 -P "$jobs" clang-tidy -p build --quiet 2>&1 | sed '/warnings\? generated\.$/d' &
  local tidy=$!
  sources '*.c' '*.h' | xargs -0 clang-format --dry-run --Werror
  sources '*.lua' | xargs -0 luacheck -q
  shellcheck bootstrap.sh .ci/run dsl/editor/completion.bash tests/e2e/quick_cc tests/fuzz/run.sh examples/cluster/*.sbatch
  "$python" -m ruff check .
  "$python" -m ruff format --check .
  sources '*.py' ':!:*/test_*.py' ':!:*/conftest.py' | xargs -0 "$python" -m mypy
  wait "$tidy"
}

run_tests() {
  (cd build && ctest --output-on-failure --no-tests=error -j "$jobs")
  build build/sanitize -DWAVESMITH_SANITIZE=ON -DWAVESMITH_TEST_CACHE="$PWD/build/cache" "$@"
  (cd build/sanitize && ctest --output-on-failure --no-tests=error -j "$jobs" -L unit)
  build_fuzzers build/fuzz-brief -DCMAKE_BUILD_TYPE=Debug "$@"
  (cd build/fuzz-brief && ctest --output-on-failure --no-tests=error -j "$jobs")
}

# The wheel holds its libraries already. auditwheel checks that, and tags it with the oldest glibc that it runs on.
build_wheel() {
  install_packages "${build_packages[@]}" python3-venv
  install_with_pip "${wheel_modules[@]}"
  rm -rf build/wheel
  "$python" -m pip wheel . --no-deps -w build/wheel "${@/#-D/--config-settings=cmake.define.}"
  PATH=$PWD/build/venv/bin:$PATH "$python" -m auditwheel repair -w dist build/wheel/wavesmith-*.whl
}

command=${1:-}
shift || true
case $command in
  build | demo | deb)
    install_packages "${build_packages[@]}"
    [ -f build/CMakeCache.txt ] || set -- -DWAVESMITH_TESTS=OFF "$@"
    build build "$@"
    [ "$command" != demo ] || build/wavesmith run examples/demo.lua --out out/demo
    [ "$command" != deb ] || install_packages dpkg-dev file
    [ "$command" != deb ] || (cd build && cpack)
    ;;
  lint | test | check)
    build_with_tests "$@"
    [ "$command" = test ] || lint
    [ "$command" = lint ] || run_tests "$@"
    ;;
  wheel) build_wheel "$@" ;;
  fuzz)
    install_packages "${build_packages[@]}" clang libomp-dev python3
    install_modules numpy
    build_fuzzers build/fuzz "$@"
    printf '%s\0' build/fuzz/tests/fuzz/fuzz_* | xargs -0 -P "$jobs" -I FUZZER tests/fuzz/run.sh FUZZER 600
    ;;
  -h | --help | help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
