#!/usr/bin/env bash
# Generates a provider, runs it on local clusters, and shows a bad release halting, its fix
# completing, and a deletion being blocked and then released.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
dev=
trap '[ -z "$dev" ] || { kill "$dev" 2>/dev/null; wait "$dev"; } || true; rm -rf "$work"' EXIT

say() { printf '\n== %s\n' "$*"; }

# on CLUSTER ARGS... shows a kubectl command and runs it.
on() {
	echo "$1\$ kubectl ${*:2}"
	PATH=$PATH:$PWD/.dev kubectl --kubeconfig ".dev/$1.kubeconfig" --cache-dir .dev/cache "${@:2}"
}

say 'Generate a provider'
go run ./cmd/spr init my-provider --dir "$work/my-provider"
cd "$work/my-provider"

say 'Build it and start it for three tenants with make dev (the first time takes a few minutes)'
make dev TENANTS=3 >"$work/dev.log" 2>&1 &
dev=$!
until grep -qs 'Landscape ready' "$work/dev.log"; do
	kill -0 "$dev" 2>/dev/null || { cat "$work/dev.log"; exit 1; }
	sleep 0.2
done

say 'Each tenant has ordered the service'
on onboarding wait myprovider --all --for=condition=Ready --timeout=2m

say 'The operator mistypes a registry. The change reaches two tenants, and halts'
config=providerconfig/my-provider
on platform patch $config --type=merge -p '{"spec":{"rollout":{"soak":"0s","deadline":"5s"},"imageMirrors":[{"from":"example.com","to":"typo.invalid"}]}}'
on platform wait $config --for=jsonpath='{.status.rollout.phase}'=Halted --timeout=2m
on platform get $config
on onboarding get myprovider

say 'The fix goes to those two first, and then to the third'
on platform patch $config --type=merge -p '{"spec":{"rollout":{"deadline":"10m"},"imageMirrors":[{"from":"example.com","to":"mirror.example.com"}]}}'
on platform wait $config --for=jsonpath='{.status.rollout.phase}'=Complete --timeout=2m
on platform get $config

say 'A tenant creates a Note with the service'
on controlplane apply -f config/samples/user-resource.yaml

say 'The tenant deletes the service. It stays, and says why'
on onboarding delete myprovider/dev --wait=false
on onboarding wait myprovider/dev --for=condition=DeletionBlocked --timeout=2m
on onboarding get myprovider
on controlplane get deployments --all-namespaces

say 'The tenant deletes the Note'
on controlplane delete note/shopping
on onboarding wait myprovider/dev --for=delete --timeout=2m
on controlplane get deployments,crds --all-namespaces

say 'The service is gone'
