#!/usr/bin/env bash
# Usage: run.sh FUZZER [SECONDS]
# With no time it makes a short pass from a fixed seed. With one, it adds to a corpus beside the fuzzer.
set -euo pipefail
fuzzer=$(realpath "$1")
name=${fuzzer##*/fuzz_}
here=$(dirname "$(realpath "$0")")
seeds=$(dirname "$fuzzer")/seeds/$name

TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR OMP_NUM_THREADS=1 ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=1500
export WAVESMITH_FIXTURES=$here/../fixtures

if [ $# -gt 1 ]; then
  corpus=$(dirname "$fuzzer")/corpus/$name
  effort=(-max_total_time="$2")
else
  corpus=$TMPDIR/corpus
  effort=(-seed=1 -runs=3000 -max_total_time=3)
fi
mkdir -p "$corpus"
"$fuzzer" "${effort[@]}" -dict="$here/words.dict" -max_len=8192 -timeout=60 -rss_limit_mb=4096 \
  -malloc_limit_mb=1000000000 -print_final_stats=1 -artifact_prefix="$(dirname "$fuzzer")/$name-" "$corpus" "$seeds"
