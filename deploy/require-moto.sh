#!/bin/sh
# Prints the path of moto_server, the SQS emulator. If micromamba is on PATH, it installs moto in the user's cache.
set -eu

if ! command -v micromamba >/dev/null 2>&1; then
	command -v moto_server && exit
	echo "moto_server is missing. Put micromamba on PATH, or install it with: pipx install 'moto[server]'" >&2
	exit 1
fi
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/recapito-moto
[ -x "$prefix/bin/moto_server" ] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge moto >&2
echo "$prefix/bin/moto_server"
