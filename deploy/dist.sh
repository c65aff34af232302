#!/usr/bin/env bash
# Builds into $DIST for each of $PLATFORMS. `make dist` and `make image` call it.
#   dist.sh image      what the Dockerfile copies
#   dist.sh packages   that, and archives, Debian packages and their checksums
set -euo pipefail
umask 022
mkdir -p "$DIST/image"
dist=$(cd "$DIST" && pwd)
cd "$(dirname "$0")/.."
source=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A tag, or else the last tag and the commits since, in a form that dpkg puts in order.
if [ -z "${VERSION:-}" ]; then
	if described=$(git describe --tags --match 'v[0-9]*' 2>/dev/null); then
		VERSION=$(sed -E 's/-([0-9]+)-(g[0-9a-f]+)$/+\1.\2/' <<<"$described")
	elif commit=$(git rev-parse --short HEAD 2>/dev/null); then
		VERSION=v0.0.0+$(git rev-list --count HEAD).g$commit
	else
		VERSION=v0.0.0
	fi
fi
export VERSION=v${VERSION#v}

# build OS/ARCH prints the path of the binary.
build() {
	local binary=$work/bin/$1/gridnode
	[ -e "$binary" ] || CGO_ENABLED=0 GOOS=${1%/*} GOARCH=${1#*/} go build -trimpath \
		-ldflags "-s -w -X github.com/gridnode/gridnode.release=$VERSION" -o "$binary" ./cmd/gridnode || return
	echo "$binary"
}

go run ./deploy/rootfs >"$dist/image/rootfs.tar"
for platform in $PLATFORMS; do
	binary=$(build "$platform")
	if [ "${platform%/*}" = linux ]; then
		cp "$binary" "$dist/image/gridnode-${platform#*/}"
	fi
done
[ "$1" = packages ] || exit 0

host=$(build "$(go env GOHOSTOS)/$(go env GOHOSTARCH)")
tree=$work/tree
mkdir -p "$tree/completions" "$tree/deploy"
cp -R LICENSE README.md docs "$tree"
cp -R deploy/{kubernetes,monitoring,systemd} "$tree/deploy"
# Only the file: the folder may hold someone's .env.
mkdir "$tree/deploy/compose" && cp deploy/compose/compose.yaml "$tree/deploy/compose"
find "$tree" -name '*.go' -delete
"$host" examples "$tree/examples" >/dev/null 2>&1
for shell in bash zsh fish; do
	"$host" completion $shell >"$tree/completions/gridnode.$shell"
done

owner=(--owner=0 --group=0)
tar --version | grep -q GNU || owner=(--uid 0 --gid 0)
rm -f "$dist"/gridnode_*.{tar.gz,deb}
for platform in $PLATFORMS; do
	name=gridnode_${VERSION#v}_${platform/\//_}
	cp -R "$tree" "$work/$name"
	cp "$(build "$platform")" "$work/$name"
	tar -C "$work" -czf "$dist/$name.tar.gz" --numeric-owner "${owner[@]}" "$name"
	if [ "${platform%/*}" = linux ]; then
		cp -R "$source/deploy/debian" "$work/$name"
		(cd "$work/$name" && ARCH=${platform#*/} "$NFPM" package --config debian/nfpm.yaml --packager deb --target "$dist")
	fi
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd "$dist" && "${checksum[@]}" gridnode_* | tee SHA256SUMS)
