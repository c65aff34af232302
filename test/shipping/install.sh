#!/usr/bin/env bash
# Makes sure that the programs which the shipping tests run are installed.
set -euo pipefail

missing=()
for need in buildah:buildah curl:curl git:git ip:iproute2 systemd-analyze:systemd useradd:passwd; do
	command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
done
if [ ${#missing[@]} -eq 0 ]; then
	exit 0
fi
if [ "$(id -u)" -ne 0 ] || ! command -v apt-get >/dev/null; then
	echo "The shipping tests need root on Debian or Ubuntu, and these packages: ${missing[*]}" >&2
	exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
