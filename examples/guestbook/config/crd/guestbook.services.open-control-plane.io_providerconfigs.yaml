---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    openmcp.cloud/cluster: platform
  name: providerconfigs.guestbook.services.open-control-plane.io
spec:
  group: guestbook.services.open-control-plane.io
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
              pollInterval:
                default: 1m
                description: PollInterval is how often each service is compared with
                  its plan.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, such as 30s or 5m
                  rule: duration(self) >= duration('1s')
              versions:
                description: Versions are the versions of the service that tenants
                  can choose.
                items:
                  description: ChartVersion says which chart, with which values, makes
                    one version of a service.
                  properties:
                    chartPullSecret:
                      description: |-
                        ChartPullSecret names a Secret in the provider's namespace with the credentials
                        for ChartURL: a .dockerconfigjson, or a username and a password.
                      type: string
                    chartURL:
                      description: |-
                        ChartURL is the chart's address: oci://host/path/name in a registry, or
                        https://host/path/name in the repository whose index.yaml is in path. If it is empty,
                        the chart is one that the provider was built with.
                      pattern: ^(oci|https)://.+
                      type: string
                    chartVersion:
                      description: ChartVersion is the version of the chart.
                      minLength: 1
                      type: string
                    helmValues:
                      description: HelmValues override the chart's own values.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    helmValuesYAML:
                      description: |-
                        HelmValuesYAML overrides HelmValues. It is text, so that a null, which removes one of
                        the chart's own values, is not dropped by kubectl.
                      type: string
                    version:
                      description: Version is what a tenant puts in spec.version.
                      minLength: 1
                      type: string
                  required:
                  - chartVersion
                  - version
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - version
                x-kubernetes-list-type: map
            type: object
          status:
            description: ConfigStatus is the part of the status that all ProviderConfigs
              share.
            properties:
              conditions:
                description: Conditions are Ready, InUse, VersionWithdrawn and, once
                  the object is deleted, DeletionBlocked.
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
