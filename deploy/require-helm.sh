#!/bin/sh
# Prints the path of helm. If it is not on PATH, micromamba installs it in the user's cache.
set -eu

command -v helm && exit
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/recapito-helm
if [ ! -x "$prefix/bin/helm" ]; then
	if ! command -v micromamba >/dev/null 2>&1; then
		echo "helm is missing. Put helm or micromamba on PATH." >&2
		exit 1
	fi
	micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge kubernetes-helm >&2
fi
echo "$prefix/bin/helm"
