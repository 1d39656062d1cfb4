#!/bin/sh
# Prints the licence and notice files of the modules that are linked into recapito for $GOOS and $GOARCH.
# It fails if a module has none.
set -eu
cd "$(dirname "$0")/.."
export LC_ALL=C CGO_ENABLED=0

# list_notice_files DIRECTORY
list_notice_files() {
	find "$1/" -maxdepth 1 -type f ! -name '*.go' ! -name '*.license' \( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'copyright*' \
		-o -iname 'notice*' -o -iname 'patents*' -o -iname 'authors*' \) | sort
}

# print_notice_files TITLE FILES, with one path on each line of FILES
print_notice_files() {
	printf '%s\n' "$2" | while IFS= read -r file; do
		printf '\n======== %s: %s ========\n\n' "$1" "${file##*/}"
		cat "$file"
	done
}

# The subdirectory of a linked package can hold vendored code under another licence, so every directory from
# the package up to its module's root is searched. Each line is: module, version, import path, module directory.
packages=$(go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{$.ImportPath}} {{.Dir}}{{end}}{{end}}' ./cmd/recapito)
directories=$(printf '%s\n' "$packages" | while read -r module version package root; do
	while [ "$package" != "$module" ]; do
		echo "$module $version $package $root"
		package=${package%/*}
	done
	echo "$module $version $module $root"
done | sort -u)

echo "Recapito's executable includes the following third-party software. These notices apply to that software only."
echo "It is unmodified. To get a module's source, run: go mod download MODULE@VERSION"

# Some distributions move LICENSE out of GOROOT. The Go project's modules have the same text.
files=$(list_notice_files "$(go env GOROOT)")
printf '%s\n' "$files" | grep -q /LICENSE || files=$(list_notice_files "$(go list -m -f '{{.Dir}}' golang.org/x/sys)")
print_notice_files "The Go standard library $(go env GOVERSION)" "$files"

printf '%s\n' "$directories" | while read -r module version package root; do
	files=$(list_notice_files "$root${package#"$module"}")
	if [ -n "$files" ]; then
		print_notice_files "$package $version" "$files"
	elif [ "$package" = "$module" ]; then
		echo "$module $version has no licence file in $root; expected one such as LICENSE or COPYING" >&2
		exit 1
	fi
done
