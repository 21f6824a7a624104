#!/usr/bin/env bash
# Rewrites the templates that tools derive: the module files and the CRDs. It
# generates projects with recognisable names, runs the tools in them, and puts the
# template actions back in place of those names.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
runtime=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export GOWORK=off

# requirements MODULE TEMPLATE replaces the requirements in TEMPLATE with those in MODULE.
requirements() {
	{ sed '/^require/,$d' "$2"; sed -n '/^require (/,/^)/p' "$1" | sed '$!s/^)$/)\
/'; } >"$work/template"
	cp "$work/template" "$2"
}

# crd PLURAL TEMPLATE takes a CRD from $project.
crd() {
	sed -e 's/: Xkind$/: {{quote .Kind}}/; s/: xkind$/: {{quote .Singular}}/; s/: xplural$/: {{quote .Plural}}/' \
		-e 's/: xgroup\.example\.com$/: {{quote .Group}}/; s/xgroup\.example\.com/{{.Group}}/' \
		-e 's/Xkind/{{.Kind}}/g; s/xplural/{{.Plural}}/' \
		"$project/config/crd/xgroup.example.com_$1.yaml" >"$2"
}

# refresh LAYER FLAG... generates $project, and refreshes templates/LAYER from it.
refresh() {
	project=$work/$1
	"$work/spr" init xname --dir "$project" --kind Xkind --plural xplural --group xgroup.example.com "${@:2}" >/dev/null
	# Starting from the root's requirements gives every module the same versions.
	{
		sed '/^require/,$d' "$project/go.mod"
		echo 'require (' # Given one block, tidy sorts it into the usual two.
		echo "$runtime v0.0.0"
		sed -n '/^require (/,/^)/p' "$root/go.mod" | grep ' v[0-9]'
		echo ')'
	} >"$work/go.mod"
	cp "$work/go.mod" "$root/go.sum" "$project"
	(cd "$project" && go mod tidy && make -s generate)
	requirements "$project/go.mod" "templates/$1/go.mod.tmpl"
	cp "$project/go.sum" "templates/$1/go.sum.tmpl"
	crd providerconfigs "templates/$1/config/crd/providerconfig.yaml.tmpl"
}

# The copy of the runtime requires all that the root does, so that a project's
# go.mod is tidy against either. The release tool is built in that module.
requirements go.mod templates/runtime/go.mod.tmpl
cp go.sum templates/runtime/go.sum.tmpl
go build -o "$work/spr" ./cmd/spr
refresh project
crd xplural templates/project/config/crd/service.yaml.tmpl
(cd "$project" && go list -m -f '{{if not (or .Main .Replace)}}{{.Path}} {{.Version}}{{end}}' all) >templates/selected.txt
# A checkout has the runtime's tests, which render charts, and tidy wants their sums too.
(cd "$project" && go mod edit -replace "$runtime=$root" && go mod tidy)
cp "$project/go.sum" templates/checkout/go.sum.tmpl
refresh chart --chart examples/guestbook/charts/0.1.0
