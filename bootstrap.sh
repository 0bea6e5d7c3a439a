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
  deb     build, and leave a Debian package in build/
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

# From the distribution where it has them and its own Python is in use, else into build/venv.
install_modules() {
  local module missing
  [ ! -x build/venv/bin/pip ] || python=$PWD/build/venv/bin/python
  read -ra missing <<<"$(missing_modules "$@")"
  [ ${#missing[@]} -gt 0 ] || return 0
  if [[ $("$python" -c 'import sys; print(sys.base_prefix)') == /usr ]] && command -v apt-get >/dev/null; then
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
  [ -x build/venv/bin/pip ] || python3 -m venv --system-site-packages build/venv
  python=$PWD/build/venv/bin/python
  "$python" -m pip install -q "$@"
}

build() {
  local folder=$1 generator=()
  shift
  [ -f "$folder/CMakeCache.txt" ] || generator=(-G Ninja)
  cmake -S . -B "$folder" "${generator[@]}" --log-level=WARNING "$@"
  cmake --build "$folder" -j "$jobs" --target "$target"
}

build_with_tests() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  install_modules "${test_modules[@]}"
  build build -DWAVESMITH_TESTS=ON -DWAVESMITH_PYTHON="$(command -v "$python")" "$@"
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
  sources '*.c' '*.h' | xargs -0 clang-format --dry-run --Werror
  sources '*.lua' | xargs -0 luacheck -q
  shellcheck bootstrap.sh .ci/run dsl/editor/completion.bash tests/fuzz/run.sh examples/cluster/*.sbatch
  "$python" -m ruff check .
  "$python" -m ruff format --check .
  sources '*.py' ':!:*/test_*.py' ':!:*/conftest.py' | xargs -0 "$python" -m mypy
  sources '*.c' | xargs -0 -n 4 -P "$jobs" clang-tidy -p build --quiet 2>&1 | sed '/warnings\? generated\.$/d'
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
  test)
    build_with_tests "$@"
    (cd build && ctest --output-on-failure --no-tests=error -j "$jobs")
    build build/sanitize -DWAVESMITH_SANITIZE=ON -DWAVESMITH_TEST_CACHE="$PWD/build/cache" "$@"
    (cd build/sanitize && ctest --output-on-failure --no-tests=error -j "$jobs" -L unit)
    build_fuzzers build/fuzz-brief -DCMAKE_BUILD_TYPE=Debug "$@"
    (cd build/fuzz-brief && ctest --output-on-failure --no-tests=error -j "$jobs")
    ;;
  fuzz)
    install_packages "${build_packages[@]}" clang libomp-dev python3
    install_modules numpy
    build_fuzzers build/fuzz "$@"
    printf '%s\0' build/fuzz/tests/fuzz/fuzz_* | xargs -0 -P "$jobs" -I FUZZER tests/fuzz/run.sh FUZZER 600
    ;;
  lint)
    build_with_tests "$@"
    install_packages "${lint_packages[@]}"
    install_modules "${test_modules[@]}" "${lint_modules[@]}"
    lint
    ;;
  -h | --help | help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
