#!/bin/sh
# Usage: run.sh TIME [FOLDER...]
# Runs each fuzz target in the folders, or in the module, for TIME. An input that
# fails is written to its package's testdata/fuzz, where `make test` finds it.
set -u
cd "$(dirname "$0")/../.." || exit
time=$1
shift
[ $# -gt 0 ] || set -- $(grep -rl --include='*_test.go' '^func Fuzz' . | xargs -n1 dirname | sort -u)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
status=0
for folder; do
	# `go test -fuzz` would instrument the libraries too: minutes of building, and their branches would steer the search.
	go test -c -vet=off -o "$work/fuzz.test" -gcflags="$(go list -m)/...=-d=libfuzzer" "./$folder" || { status=1; continue; }
	for target in $("$work/fuzz.test" -test.list '^Fuzz'); do
		if (cd "$folder" && "$work/fuzz.test" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "$time" -test.parallel 1 \
			-test.fuzzminimizetime 200x -test.fuzzcachedir "$(go env GOCACHE)/fuzz/gridnode/$folder") >"$work/log" 2>&1; then
			echo "ok   $folder $target: $(grep -o 'execs: [0-9]*' "$work/log" | tail -n 1)"
		else
			echo "FAIL $folder $target"
			grep -v '^fuzz: elapsed' "$work/log" | head -n 30
			status=1
		fi
	done
done
exit $status
