#!/bin/sh
# Usage: run.sh TIME [FOLDER...]
# Runs each fuzz target in the folders, or in the module, for TIME, with a folder on each core.
# An input that fails is written to its package's testdata/fuzz, where `make test` finds it.
set -u
cd "$(dirname "$0")/../.." || exit
time=$1
shift
# The folders with the most targets go first, so that the cores end together.
[ $# -gt 0 ] || set -- $(grep -r --include='*_test.go' '^func Fuzz' . | sed 's|/[^/]*:.*||' | sort | uniq -c | sort -rn | awk '{print $2}')
if [ $# -gt 1 ]; then
	printf '%s\n' "$@" | xargs -n 1 -P "$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)" test/fuzzing/run.sh "$time"
	exit
fi
folder=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# `go test -fuzz` would instrument the libraries too: minutes of building, and their branches would steer the search.
go test -c -vet=off -o "$work/fuzz.test" -gcflags="$(go list -m)/...=-d=libfuzzer" "./$folder" || exit 1
status=0
for target in $("$work/fuzz.test" -test.list '^Fuzz'); do
	if (cd "$folder" && "$work/fuzz.test" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "$time" -test.parallel 1 \
		-test.fuzzminimizetime 200x -test.fuzzcachedir "$(go env GOCACHE)/fuzz/gridnode/$folder") >"$work/log" 2>&1; then
		echo "ok   $folder $target: $(grep -o 'execs: [0-9]*' "$work/log" | tail -n 1)"
	else
		# One write, so that another folder's lines do not come between.
		printf 'FAIL %s %s\n%s\n' "$folder" "$target" "$(grep -v '^fuzz: elapsed' "$work/log" | head -n 30)"
		status=1
	fi
done
exit $status
