#!/usr/bin/env bash
# Builds an archive of spr for each of $PLATFORMS into dist/, with their checksums.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0 GOWORK=off

version=${VERSION:-$(sed -n 's/^var Version = "\(.*\)"$/\1/p' cmd/spr/internal/project/version.go)}
# `spr upgrade` orders versions, so anything else would do harm in a project.
if ! [[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
	echo "VERSION must be like v1.2.3 or v1.2.3-rc.1, and is: $version" >&2
	exit 1
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist"
# git packs both formats, wherever it runs. It is given an empty tree, and the files to add.
git init --quiet --bare "$work/git"
empty=$(git -C "$work/git" mktree </dev/null)

for platform in $PLATFORMS; do
	os=${platform%/*} arch=${platform#*/} binary=spr format=tar.gz
	[ "$os" != windows ] || binary=spr.exe format=zip
	echo "Building dist/spr_${version}_${os}_$arch.$format"
	GOOS=$os GOARCH=$arch go build -trimpath -o "$work/$binary" \
		-ldflags "-s -w -X $(go list -m)/cmd/spr/internal/project.Version=$version" ./cmd/spr
	git -C "$work/git" archive --add-file "$work/$binary" --output "$work/dist/spr_${version}_${os}_$arch.$format" "$empty"
done
(cd "$work/dist" && if command -v sha256sum >/dev/null; then sha256sum spr_*; else shasum -a 256 spr_*; fi >checksums.txt)
rm -rf dist
mv "$work/dist" dist
