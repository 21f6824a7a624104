---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    openmcp.cloud/cluster: platform
  name: providerconfigs.archive.services.open-control-plane.io
spec:
  group: archive.services.open-control-plane.io
  names:
    kind: ProviderConfig
    listKind: ProviderConfigList
    plural: providerconfigs
    singular: providerconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="InUse")].status
      name: InUse
      type: string
    - jsonPath: .status.services
      name: Services
      type: integer
    - jsonPath: .status.readyServices
      name: Ready
      type: integer
    - jsonPath: .status.conditions[?(@.type=="VersionWithdrawn")].status
      name: Withdrawn
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ProviderConfig configures the provider whose name it has.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ProviderConfigSpec is what the platform operator can choose.
            properties:
              caBundleRef:
                description: |-
                  CABundleRef names a ConfigMap in the provider's namespace that holds CA
                  certificates. The service's pods, and chart pulls, trust them.
                properties:
                  key:
                    description: Key is the key within it.
                    minLength: 1
                    type: string
                  name:
                    description: Name is the name of the ConfigMap.
                    minLength: 1
                    type: string
                required:
                - key
                - name
                type: object
              channels:
                description: Channels are names that tenants can order in place of
                  a version.
                items:
                  description: Channel is a name that tenants can put in spec.version.
                    Its services follow its version, but never to an older one.
                  properties:
                    name:
                      description: Name is what a tenant orders, such as stable.
                      maxLength: 128
                      minLength: 1
                      type: string
                    version:
                      description: Version is the version that the channel stands
                        for.
                      maxLength: 128
                      minLength: 1
                      type: string
                  required:
                  - name
                  - version
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              imageMirrors:
                description: ImageMirrors rewrite the images in the service's pod
                  templates. If several match an image, the longest From wins.
                items:
                  description: ImageMirror replaces the start of an image's name.
                  properties:
                    from:
                      description: From is a registry, with or without a path in it,
                        such as docker.io or docker.io/library/nginx.
                      maxLength: 255
                      pattern: ^(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9.-]+:[0-9]+)(/[a-z0-9._-]+)*/?$
                      type: string
                    to:
                      description: To replaces From, and has the same form.
                      maxLength: 255
                      pattern: ^(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9.-]+:[0-9]+)(/[a-z0-9._-]+)*/?$
                      type: string
                  required:
                  - from
                  - to
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - from
                x-kubernetes-list-type: map
              imagePullSecrets:
                description: |-
                  ImagePullSecrets names Secrets in the provider's namespace. They are copied to the namespaces of the service's pods,
                  which use them to pull images.
                items:
                  description: SecretReference names a Secret in the provider's namespace.
                  properties:
                    name:
                      description: Name is the name of the Secret.
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              maxReplicas:
                description: MaxReplicas is the most servers that one tenant may have.
                format: int32
                type: integer
              offeredVersions:
                description: OfferedVersions, if set, limits which of the provider's
                  versions tenants can order. A service keeps a version that it runs.
                items:
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-list-type: set
              pauseUpgrades:
                description: PauseUpgrades keeps every tenant at the version that
                  they run.
                type: boolean
              pollInterval:
                default: 1m
                description: PollInterval is how often each service is compared with
                  its plan.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, such as 30s or 5m
                  rule: duration(self) >= duration('1s')
              retirements:
                description: Retirements deprecate versions, and say when and where
                  their services move.
                items:
                  description: Retirement deprecates a version, and moves its services
                    to another at a set time.
                  properties:
                    after:
                      description: After is when its services begin to move, such
                        as 2027-03-01T00:00:00Z.
                      format: date-time
                      type: string
                    moveTo:
                      description: MoveTo is the version that they get. Their spec
                        is not edited.
                      maxLength: 128
                      minLength: 1
                      type: string
                    version:
                      description: Version is the version that is retired.
                      maxLength: 128
                      minLength: 1
                      type: string
                  required:
                  - after
                  - moveTo
                  - version
                  type: object
                  x-kubernetes-validations:
                  - message: moveTo must be another version
                    rule: self.version != self.moveTo
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - version
                x-kubernetes-list-type: map
              rollout:
                description: Rollout sets the pace at which a new build or config
                  reaches the services.
                properties:
                  deadline:
                    description: Deadline is how long a service may take to become
                      Ready before it has failed. The default is 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 10m
                      rule: duration(self) >= duration('1s')
                  first:
                    description: First names the canaries, which finish before any
                      other service starts.
                    items:
                      description: ServicePattern matches service objects as namespace/name.
                        A * matches any part of either.
                      maxLength: 317
                      pattern: ^[a-z0-9*-]+/[a-z0-9.*-]+$
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  maxConcurrent:
                    anyOf:
                    - type: integer
                    - type: string
                    description: MaxConcurrent is the most services that upgrade at
                      once, as a number or a percentage. The default is 100.
                    maxLength: 4
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of at least 1, or a percentage such
                        as 10%
                      rule: 'type(self) == int ? self >= 1 : self.matches(''^(100|[1-9][0-9]?)%$'')'
                  maxFailures:
                    anyOf:
                    - type: integer
                    - type: string
                    description: MaxFailures is how many failed services halt the
                      rollout, as a number or a percentage. The default is 5%, and
                      at least 2.
                    maxLength: 4
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of at least 1, or a percentage such
                        as 10%
                      rule: 'type(self) == int ? self >= 1 : self.matches(''^(100|[1-9][0-9]?)%$'')'
                  paused:
                    description: Paused starts no more upgrades. Each waiting service
                      is checked, and status.rollout shows which would be blocked.
                    type: boolean
                  soak:
                    description: Soak is how long an upgraded service must stay Ready
                      before it frees its slot. The default is 1m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration, such as 0s or 5m
                      rule: duration(self) >= duration('0s')
                  tolerate:
                    description: Tolerate names services whose failure holds no slot
                      and does not count towards MaxFailures.
                    items:
                      description: ServicePattern matches service objects as namespace/name.
                        A * matches any part of either.
                      maxLength: 317
                      pattern: ^[a-z0-9*-]+/[a-z0-9.*-]+$
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              workload:
                description: Workload says how tenants are kept apart on a workload
                  cluster, if the provider uses one.
                properties:
                  allowedNamespaces:
                    description: |-
                      AllowedNamespaces, if set, are the only other namespaces whose pods can reach a tenant's pods. It must include the
                      gateway's. By default, every namespace can that is not a tenant's.
                    items:
                      maxLength: 63
                      pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                      type: string
                    maxItems: 50
                    type: array
                    x-kubernetes-list-type: set
                  podSecurity:
                    description: PodSecurity is the Pod Security level of each tenant's
                      namespace. The default is baseline.
                    enum:
                    - privileged
                    - baseline
                    - restricted
                    type: string
                type: object
            required:
            - maxReplicas
            type: object
          status:
            description: ConfigStatus is the part of the status that all ProviderConfigs
              share.
            properties:
              conditions:
                description: Conditions are Ready, InUse, VersionWithdrawn, IsolationViolated
                  while it applies and, once the object is deleted, DeletionBlocked.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              phase:
                description: Phase is Progressing, Ready or Terminating.
                type: string
              readyServices:
                description: ReadyServices is how many of them have the phase Ready.
                format: int64
                type: integer
              rollout:
                description: Rollout says how far the operator's latest change has
                  come.
                properties:
                  blocked:
                    description: |-
                      Blocked is how many are blocked by their own resources. While the rollout is paused, it includes those that the preview
                      found would be blocked or refused.
                    format: int64
                    type: integer
                  failed:
                    description: Failed is how many were refused, or did not become
                      Ready in time.
                    format: int64
                    type: integer
                  pending:
                    description: Pending is how many wait for their turn, or are upgrading.
                    format: int64
                    type: integer
                  phase:
                    description: Phase is Progressing, Paused, Halted or Complete.
                    type: string
                  progress:
                    description: Progress is the updated services and all services,
                      such as 12/1000.
                    type: string
                  reasons:
                    description: Reasons say why services are not updated, with a
                      few names for each reason.
                    items:
                      description: RolloutReason counts the services that are in one
                        state for one reason.
                      properties:
                        count:
                          description: Count is how many services there are.
                          format: int64
                          type: integer
                        message:
                          description: Message explains the failure or the block of
                            the first of them.
                          type: string
                        reason:
                          description: Reason is one word for the cause.
                          type: string
                        services:
                          description: Services names up to five of them, sorted.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        state:
                          description: State is Failed, Blocked, Pending, Skipped,
                            or Updated for services that have the change and are not
                            Ready.
                          type: string
                      required:
                      - count
                      - reason
                      - services
                      - state
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  revision:
                    description: Revision identifies the rollout. It changes with
                      the provider's build, with the config, and when a retirement
                      falls due.
                    type: string
                  updated:
                    description: Updated is how many services have the change, or
                      are not affected by it.
                    format: int64
                    type: integer
                required:
                - blocked
                - failed
                - pending
                - phase
                - progress
                - revision
                - updated
                type: object
              services:
                description: Services is how many service objects there are.
                format: int64
                type: integer
              versions:
                description: Versions lists the versions that are offered, and the
                  versions that services run.
                items:
                  description: VersionStatus says how many services run one version.
                  properties:
                    offered:
                      description: Offered is whether a tenant can order this version.
                        It is absent if the provider does not say.
                      type: boolean
                    problem:
                      description: Problem says why the version cannot be pulled or
                        rendered with this config. Such a version is not offered.
                      type: string
                    services:
                      description: Services is how many services last fully applied
                        this version.
                      format: int64
                      type: integer
                    version:
                      description: Version is a version of the service, or "(other)"
                        for all versions that have no entry of their own.
                      type: string
                  required:
                  - services
                  - version
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
