#!/bin/sh
# Builds a static binary in an archive for each platform, a .deb for each Linux one, and their checksums.
set -eu
cd "$(dirname "$0")/.."

: "${DIST:=dist}"
: "${PLATFORMS:=linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}"
: "${VERSION:=$(git describe --tags --match 'v[0-9]*' 2>/dev/null || echo "0.0.0-dev.g$(git rev-parse --short HEAD)")}"
export VERSION="${VERSION#v}"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$DIST"
rm -f "$DIST"/recapito_* "$DIST/SHA256SUMS"

# The documentation keeps the repository's layout and includes every file that it links to, so its relative links resolve.
documentation=$stage/documentation
mkdir "$documentation"
linked=$(grep -oh '](\.\./[^)#]*' docs/*.md | cut -c 6- | sort -u)
# shellcheck disable=SC2086 # There are several paths.
tar -cf "$stage/documentation.tar" README.md CHANGELOG.md CONTRIBUTING.md openapi.yaml docs deploy/helm $linked
tar -xf "$stage/documentation.tar" -C "$documentation"

for platform in $PLATFORMS; do
	os=${platform%/*} arch=${platform#*/}
	name=recapito_${VERSION}_${os}_$arch
	echo "Building $name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -o "$stage/$name/" \
		-ldflags "-s -w -X github.com/recapito/recapito/internal/version.release=$VERSION" ./cmd/recapito
	GOOS=$os GOARCH=$arch deploy/print-notices.sh >"$documentation/THIRD_PARTY_NOTICES"
	cp -R "$documentation/." "$stage/$name/"
	tar -czf "$DIST/$name.tar.gz" -C "$stage" "$name"
	if [ "$os" = linux ]; then
		ARCH=$arch BINARY=$stage/$name/recapito DOCUMENTATION=$documentation go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0 \
			package --config deploy/deb/nfpm.yaml --target "$DIST/recapito_${VERSION}_$arch.deb"
	fi
done

cd "$DIST"
if command -v sha256sum >/dev/null; then sha256sum recapito_*; else shasum -a 256 recapito_*; fi >SHA256SUMS
cat SHA256SUMS
