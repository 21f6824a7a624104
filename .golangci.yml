version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - ginkgolinter
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
  settings:
    depguard:
      # Imports in runtime/internal point down. Each rule denies one folder to those below it, which
      # are listed in the order of docs/architecture.md. Any package may use status/text and objects/kube.
      rules:
        tooling:
          files:
            - "**/runtime/internal/{controller,teardown,upgrade,impact,plan,providerconfig,rollout,helm,status,record,objects,platform,input}/**"
            - "**/runtime/{api,chart,compat,guard,manifest,provider}/**"
          list-mode: lax
          deny: [{pkg: github.com/spr/spr/runtime/internal/tooling, desc: no provider binary may link it}]
        controller:
          files:
            - "**/runtime/internal/{teardown,upgrade,impact,plan,providerconfig,rollout,helm,status,record,objects,platform,input}/**"
          list-mode: lax
          deny: [{pkg: github.com/spr/spr/runtime/internal/controller, desc: imports point down}]
        teardown:
          files:
            - "**/runtime/internal/{upgrade,impact,plan,providerconfig,rollout,helm,status,record,objects,platform,input}/**"
          list-mode: lax
          deny: [{pkg: github.com/spr/spr/runtime/internal/teardown, desc: imports point down}]
        upgrade:
          files:
            - "**/runtime/internal/{impact,plan,providerconfig,rollout,helm,status,record,objects,platform,input}/**"
          list-mode: lax
          deny: [{pkg: github.com/spr/spr/runtime/internal/upgrade, desc: imports point down}]
        impact:
          files:
            - "**/runtime/internal/{plan,providerconfig,rollout,helm,status,record,objects,platform,input}/**"
          list-mode: lax
          deny: [{pkg: github.com/spr/spr/runtime/internal/impact, desc: imports point down}]
        plan:
          files:
            - "**/runtime/internal/{providerconfig,rollout,helm,status,record,objects,platform,input}/**"
          list-mode: lax
          deny: [{pkg: github.com/spr/spr/runtime/internal/plan, desc: imports point down}]
        providerconfig:
          files:
            - "**/runtime/internal/{rollout,helm,status,record,objects,platform,input}/**"
          list-mode: lax
          deny: [{pkg: github.com/spr/spr/runtime/internal/providerconfig, desc: imports point down}]
        rollout:
          files:
            - "**/runtime/internal/{helm,status,record,objects,platform,input}/**"
          list-mode: lax
          deny: [{pkg: github.com/spr/spr/runtime/internal/rollout, desc: imports point down}]
        helm:
          files:
            - "**/runtime/internal/{status,record,objects,platform,input}/**"
          list-mode: lax
          deny: [{pkg: github.com/spr/spr/runtime/internal/helm, desc: imports point down}]
        status:
          files:
            - "**/runtime/internal/{record,objects,platform,input}/**"
          list-mode: lax
          allow: [github.com/spr/spr/runtime/internal/status/text]
          deny: [{pkg: github.com/spr/spr/runtime/internal/status, desc: imports point down}]
        record:
          files:
            - "**/runtime/internal/{objects,platform,input}/**"
          list-mode: lax
          deny: [{pkg: github.com/spr/spr/runtime/internal/record, desc: imports point down}]
        objects:
          files:
            - "**/runtime/internal/{platform,input}/**"
          list-mode: lax
          allow: [github.com/spr/spr/runtime/internal/objects/kube]
          deny: [{pkg: github.com/spr/spr/runtime/internal/objects, desc: imports point down}]
        platform:
          files:
            - "**/runtime/internal/input/**"
          list-mode: lax
          deny: [{pkg: github.com/spr/spr/runtime/internal/platform, desc: imports point down}]
        leaves:
          files:
            - "**/runtime/internal/{status/text,objects/kube}/**"
          list-mode: lax
          deny: [{pkg: github.com/spr/spr/runtime/internal, desc: a leaf imports no other internal package}]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^client\.(Client|Writer|WithWatch)\.(Delete|DeleteAllOf)$
          pkg: ^sigs\.k8s\.io/controller-runtime/pkg/client$
          msg: delete through an objects.Permit, which checks what the delete would destroy
        - pattern: \.(Delete|DeleteCollection)$
          pkg: ^k8s\.io/client-go/(dynamic|metadata|kubernetes/typed)
          msg: delete through an objects.Permit, which checks what the delete would destroy
        - pattern: CustomResourceDefinitionInterface\.(Update|Patch|Apply|Delete|DeleteCollection)$
          msg: change a CRD through an objects.Permit, which checks what the change would destroy
    staticcheck:
      dot-import-whitelist:
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Only the runtime must delete through a permit. The permit and the fences delete directly, and so do
      # the packages that keep the provider's own requests and records on the platform cluster.
      - linters: [forbidigo]
        path-except: runtime/(internal|provider|compat|chart)/
      - linters: [forbidigo]
        path: _test\.go$|runtime/internal/(impact/(permit|fences)\.go|platform/|record/)
      # obj.ID.String() says more than obj.String().
      - linters: [staticcheck]
        text: QF1008
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/spr/spr
  exclusions:
    paths:
      # To a generated project, spr is a library like any other.
      - examples/[^/]+/api/
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
