# What every scene can use. It runs first, in the page's empty network.
set -Eeuo pipefail
trap 'echo "FAILED: $BASH_COMMAND" >&2' ERR
ip link set lo up

# node [FLAG...] starts a node on the default ports, with the examples as its files.
node() {
	command gridnode serve --data-dir "$(mktemp -d)" --files-root examples "$@" &
	command gridnode health --ready --wait 1m
}

# sink PORT starts a server that accepts and prints every request.
sink() {
	MANUAL_SINK=127.0.0.1:$1 "$TEST" &
	eventually curl "127.0.0.1:$1"
}

# eventually COMMAND... repeats a command until it succeeds. The test bounds the time.
eventually() { until "$@" >/dev/null 2>&1; do sleep 0.05; done; }

# prints PATTERN COMMAND... succeeds if the command's output has a match.
prints() { grep -Eq -- "$1" <<<"$("${@:2}")"; }

# said PATTERN succeeds if the output so far has a match.
said() { grep -Eq -- "$1" "$SAID" || { echo "nothing said matches $1" >&2; return 1; }; }
