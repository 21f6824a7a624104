#!/usr/bin/env bash
# Rewrites the generated parts of the examples from the templates. With --check, it
# shows how they differ instead, and fails if they do.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export GOWORK=off

go build -o "$work/spr" ./cmd/spr
# This makes $work pass for the checkout, two folders above each example.
cp -R go.mod runtime "$work"
cd "$work"
./spr init scaffold --dir examples/scaffold --runtime-dir . >/dev/null
./spr init guestbook --dir examples/guestbook --runtime-dir . --chart "$root/examples/guestbook/charts/0.1.0" --workload >/dev/null
for authored in README.md plan.go provider_test.go; do
	cp "$root/examples/guestbook/$authored" examples/guestbook
done
(cd examples/guestbook && go mod tidy)
./spr init archive --dir examples/archive --runtime-dir . --manifests "$root/examples/archive/manifests/v1" >/dev/null
for authored in README.md main.go plan.go status.go hooks.go provider_test.go api/v1alpha1/types.go config/samples manifests; do
	cp -R "$root/examples/archive/$authored" "examples/archive/$(dirname "$authored")"
done
(cd examples/archive && go mod tidy && make -s generate)

for example in examples/*; do
	if [ "${1:-}" = --check ]; then
		diff -ru -x bin -x .dev "$root/$example" "$example"
	else
		rm -rf "${root:?}/$example"
		cp -R "$example" "$root/$example"
	fi
done
