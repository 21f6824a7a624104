#!/usr/bin/env bash
# Rewrites the templates that tools derive: the module files and the CRDs. It
# generates a project with recognisable names, runs the tools in it, and puts the
# template actions back in place of those names.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
runtime=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export GOWORK=off

go run ./cmd/spr init xname --dir "$work" --kind Xkind --plural xplural --group xgroup.example.com >/dev/null

# tidy DIR EDIT... works out the requirements of the module in DIR, starting from
# the root's, so that every module uses the same versions.
tidy() {
	{
		sed '/^require/,$d' "$1/go.mod"
		echo 'require (' # Given one block, tidy sorts it into the usual two.
		sed -n '/^require (/,/^)/p' "$root/go.mod" | grep ' v[0-9]'
		echo ')'
	} >"$1/go.mod.new"
	mv "$1/go.mod.new" "$1/go.mod"
	cp "$root/go.sum" "$1/go.sum"
	(cd "$1" && go mod edit "${@:2}" && go mod tidy)
}

# requirements DIR TEMPLATE replaces the requirements in TEMPLATE with those in DIR.
requirements() {
	{ sed '/^require/,$d' "$2"; sed -n '/^require/,$p' "$1/go.mod"; } >"$work/template"
	cp "$work/template" "$2"
}

tidy "$work/third_party/spr" -fmt
requirements "$work/third_party/spr" templates/runtime/go.mod.tmpl
tidy "$work" -require "$runtime@v0.0.0"
requirements "$work" templates/project/go.mod.tmpl
cp "$work/go.sum" templates/project/go.sum.tmpl

make -s -C "$work" generate
for pair in xplural:service providerconfigs:providerconfig; do
	sed -e 's/: Xkind$/: {{quote .Kind}}/; s/: xkind$/: {{quote .Singular}}/; s/: xplural$/: {{quote .Plural}}/' \
		-e 's/: xgroup\.example\.com$/: {{quote .Group}}/; s/xgroup\.example\.com/{{.Group}}/' \
		-e 's/Xkind/{{.Kind}}/g; s/xplural/{{.Plural}}/' \
		"$work/config/crd/xgroup.example.com_${pair%:*}.yaml" >"templates/project/config/crd/${pair#*:}.yaml.tmpl"
done
