---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    openmcp.cloud/cluster: onboarding
  name: guestbooks.guestbook.services.open-control-plane.io
spec:
  group: guestbook.services.open-control-plane.io
  names:
    kind: Guestbook
    listKind: GuestbookList
    plural: guestbooks
    singular: guestbook
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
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
        description: Guestbook orders the service for the ControlPlane of the same
          namespace and name.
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
            description: GuestbookSpec is what a tenant can choose.
            properties:
              maintenanceWindow:
                description: MaintenanceWindow limits when the platform operator's
                  changes may start. Your own changes start at once.
                properties:
                  begin:
                    description: Begin is a time such as "22:00".
                    maxLength: 5
                    pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                    type: string
                  end:
                    description: End is a time such as "02:30".
                    maxLength: 5
                    pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                    type: string
                required:
                - begin
                - end
                type: object
                x-kubernetes-validations:
                - message: must last at least 30 minutes
                  rule: (int(self.end.substring(0, 2)) * 60 + int(self.end.substring(3))
                    - int(self.begin.substring(0, 2)) * 60 - int(self.begin.substring(3))
                    + 1440) % 1440 >= 30
              managed:
                default: true
                description: |-
                  Managed set to false leaves the service running and stops changing it.
                  Deleting an unmanaged object leaves the service in the ControlPlane.
                type: boolean
              version:
                description: Version is the version of the service to install, or
                  a channel. status.availableVersions lists them.
                maxLength: 128
                minLength: 1
                type: string
            required:
            - version
            type: object
          status:
            description: 'ServiceStatus is the part of the status that all services
              share. It is only a report: the provider never acts on it.'
            properties:
              appliedVersion:
                description: AppliedVersion is the version that was last fully applied.
                type: string
              availableVersions:
                description: AvailableVersions are the versions and channels that
                  spec.version can name.
                items:
                  description: AvailableVersion is a version or a channel that a tenant
                    can order.
                  properties:
                    moveTo:
                      description: MoveTo is the version that they then get.
                      type: string
                    name:
                      description: Name is what to put in spec.version.
                      type: string
                    retiredAfter:
                      description: RetiredAfter is set for a deprecated version, to
                        when its services begin to move.
                      format: date-time
                      type: string
                    version:
                      description: Version is set for a channel, to the version that
                        it stands for.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              blockers:
                description: Blockers are the resources in the ControlPlane that block
                  the deletion of the service, or else its upgrade.
                items:
                  description: Blocker counts the user resources of one kind.
                  properties:
                    count:
                      description: Count is how many there are.
                      format: int64
                      type: integer
                    examples:
                      description: Examples names up to five of them, sorted.
                      items:
                        description: Example names one user resource.
                        properties:
                          finalizers:
                            description: Finalizers is set if the resource is terminating
                              and waits for them.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          name:
                            description: Name is the name of the resource.
                            type: string
                          namespace:
                            description: Namespace is empty for a cluster-scoped resource.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    group:
                      description: Group is the API group, empty for the core group.
                      type: string
                    kind:
                      description: Kind is the kind of the resources.
                      type: string
                  required:
                  - count
                  - kind
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Conditions are Ready and, while they apply, UpgradePending,
                  UpgradeBlocked, UpgradePreview and DeletionBlocked.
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
                description: Phase is Progressing, Ready, Unmanaged or Terminating.
                type: string
              resources:
                description: Resources are the objects that make up the service.
                items:
                  description: Resource is one object of the service.
                  properties:
                    apiGroup:
                      description: APIGroup is empty for the core group.
                      type: string
                    keep:
                      description: Keep is true if the object stays when the service
                        is removed.
                      type: boolean
                    kind:
                      description: Kind is the kind of the object.
                      type: string
                    location:
                      description: Location is the cluster that holds the object.
                      type: string
                    message:
                      description: Message explains the phase.
                      type: string
                    name:
                      description: Name is the name of the object.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped object.
                      type: string
                    phase:
                      description: Phase is Ready, Progressing, Failed, Conflict,
                        Retained, Terminating or Unknown.
                      type: string
                  required:
                  - kind
                  - location
                  - name
                  - phase
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
