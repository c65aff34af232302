#!/usr/bin/env bash
# Makes sure that the PostgreSQL and MariaDB servers which the tests start are installed.
set -euo pipefail

missing=()
if ! command -v initdb >/dev/null && ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
	missing+=(postgresql)
fi
if ! command -v mariadb-install-db >/dev/null; then
	missing+=(mariadb-server)
fi
if [ ${#missing[@]} -eq 0 ]; then
	exit 0
fi
if [ "$(id -u)" -ne 0 ] || ! command -v apt-get >/dev/null; then
	echo "The tests start database servers of their own, which must be installed first. On Debian or Ubuntu:" >&2
	echo "    sudo apt-get install --no-install-recommends ${missing[*]}" >&2
	echo "Elsewhere, put PostgreSQL's initdb and MariaDB's mariadb-install-db on the PATH." >&2
	exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
