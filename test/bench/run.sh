#!/bin/sh
# Runs the benchmarks of this checkout. Given a commit, it runs that one's too, each right before its twin, and prints the ratios.
# PASS and PROCESS choose among them as -bench would, such as PASS=ordinary/nodes=5000 PROCESS=none. PASSES is how many are timed.
set -eu
cd "$(dirname "$0")/../.."
base=${1:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build() { # name, folder
  go build -C "$2" -tags kustomize_disable_go_plugin_support -o "$work/$1" ./cmd/zoneroller
  go test -C "$2" -c -o "$work/$1.test" ./test/bench
}

sides=now
build now .
if [ -n "$base" ]; then
  sides='base now'
  git archive --output "$work/base.tar" --prefix source/ "$base"
  tar -xf "$work/base.tar" -C "$work"
  build base "$work/source"
fi

measure() { # pattern, iterations
  for side in $sides; do
    ZONEROLLER_BINARY="$work/$side" "$work/$side.test" -test.run '^$' -test.bench "$1" -test.benchtime "$2x" >"$work/out" || {
      cat "$work/out"
      exit 1
    }
    sed -n "s/^Benchmark/$side /p" "$work/out" | tee -a "$work/all"
  done
}

: >"$work/all"
for shape in ${PASS:-$(sed -n 's/^	{"\([a-z-]*\)", func(size.*/\1/p' test/bench/shapes_test.go)}; do
  measure "Pass/^$shape\$" "${PASSES:-10}"
done
measure "Process/${PROCESS:-.}" 1

[ -z "$base" ] || awk -v base="$base" '
  BEGIN { print "\nAs a share of " base ":" }
  {
    for (i = 4; i < NF; i += 2) {
      key = $2 " " $(i + 1)
      if ($1 == "base") was[key] = $i
      else if (was[key] > 0 && key ~ /^Pass.*(\/op|MiB)$|peak-MiB$/) printf "%-56s %-10s %.2f\n", $2, $(i + 1), $i / was[key]
    }
  }' "$work/all"
