controlPlane:
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:35:26Z"
    labels:
      kubernetes.io/metadata.name: depot-system
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:depot.services.open-control-plane.io/spr-owner: {}
      manager: spr:depot.services.open-control-plane.io
      operation: Apply
      time: "2026-12-31T00:35:26Z"
    name: depot-system
    uid: 2163236a-61e6-40ac-9868-426ef775e073
  spec:
    finalizers:
    - kubernetes
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:35:39Z"
    generation: 1
    managedFields:
    - apiVersion: apiextensions.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:depot.services.open-control-plane.io/spr-owner: {}
        f:spec:
          f:group: {}
          f:names:
            f:kind: {}
            f:plural: {}
          f:scope: {}
          f:versions: {}
      manager: spr:depot.services.open-control-plane.io
      operation: Apply
      time: "2026-12-31T00:35:39Z"
    - apiVersion: apiextensions.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:acceptedNames:
            f:kind: {}
            f:listKind: {}
            f:plural: {}
            f:singular: {}
          f:conditions:
            k:{"type":"Established"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NamesAccepted"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
      manager: kube-apiserver
      operation: Update
      subresource: status
      time: "2026-12-31T00:35:39Z"
    name: crates.depot.example.com
    uid: 9e46a696-ed82-4c31-81fd-b8d8278a38de
  spec:
    conversion:
      strategy: None
    group: depot.example.com
    names:
      kind: Crate
      listKind: CrateList
      plural: crates
      singular: crate
    scope: Namespaced
    versions:
    - name: v1
      schema:
        openAPIV3Schema:
          type: object
      served: true
      storage: true
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:35:39Z"
    generation: 4
    managedFields:
    - apiVersion: apiextensions.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:depot.services.open-control-plane.io/spr-owner: {}
        f:spec:
          f:group: {}
          f:names:
            f:kind: {}
            f:plural: {}
          f:scope: {}
          f:versions: {}
      manager: spr:depot.services.open-control-plane.io
      operation: Apply
      time: "2026-12-31T00:35:55Z"
    - apiVersion: apiextensions.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:acceptedNames:
            f:kind: {}
            f:listKind: {}
            f:plural: {}
            f:singular: {}
          f:conditions:
            k:{"type":"Established"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NamesAccepted"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
      manager: kube-apiserver
      operation: Update
      subresource: status
      time: "2026-12-31T00:35:39Z"
    - apiVersion: apiextensions.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:storedVersions: {}
      manager: spr-migration
      operation: Update
      subresource: status
      time: "2026-12-31T00:35:48Z"
    name: pallets.depot.example.com
    uid: ce6a309d-426d-4817-80dd-c0dc8fbc2fd7
  spec:
    conversion:
      strategy: None
    group: depot.example.com
    names:
      kind: Pallet
      listKind: PalletList
      plural: pallets
      singular: pallet
    scope: Namespaced
    versions:
    - name: v1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                load:
                  type: string
              type: object
          type: object
      served: true
      storage: true
- apiVersion: v1
  data:
    .dockerconfigjson: eyJhdXRocyI6e319
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:35:39Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:.dockerconfigjson: {}
        f:metadata:
          f:annotations:
            f:depot.services.open-control-plane.io/spr-owner: {}
        f:type: {}
      manager: spr:depot.services.open-control-plane.io
      operation: Apply
      time: "2026-12-31T00:35:39Z"
    name: depot-depot-pull
    namespace: depot-system
    uid: 227dc2d1-d680-4407-bf8d-9722ef83e2b2
  type: kubernetes.io/dockerconfigjson
- apiVersion: v1
  data:
    password: YjRSa2o2Z21SYmhQWWlRaw==
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:35:39Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:password: {}
        f:metadata:
          f:annotations:
            f:depot.services.open-control-plane.io/spr-owner: {}
      manager: spr:depot.services.open-control-plane.io
      operation: Apply
      time: "2026-12-31T00:36:03Z"
    name: login
    namespace: depot-system
    uid: d4eb5eb8-bde0-42d0-ba01-958fadefdcfc
  type: Opaque
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:35:39Z"
    generation: 5
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:depot.services.open-control-plane.io/spr-owner: {}
        f:spec:
          f:selector: {}
          f:template:
            f:metadata:
              f:annotations:
                f:rollme: {}
              f:labels:
                f:app: {}
            f:spec:
              f:containers:
                k:{"name":"server"}:
                  .: {}
                  f:image: {}
                  f:name: {}
              f:imagePullSecrets:
                k:{"name":"depot-depot-pull"}: {}
      manager: spr:depot.services.open-control-plane.io
      operation: Apply
      time: "2026-12-31T00:36:04Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:availableReplicas: {}
          f:conditions:
            .: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:lastUpdateTime: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Progressing"}:
              .: {}
              f:lastTransitionTime: {}
              f:lastUpdateTime: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
          f:readyReplicas: {}
          f:replicas: {}
          f:updatedReplicas: {}
      manager: ci-e2e.test
      operation: Update
      subresource: status
      time: "2026-12-31T00:36:04Z"
    name: server
    namespace: depot-system
    uid: 141002ef-ed1b-425b-86d6-c04b0be03e86
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: depot
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        annotations:
          rollme: jPqNyJEf
        labels:
          app: depot
      spec:
        containers:
        - image: depot:6
          imagePullPolicy: IfNotPresent
          name: server
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        imagePullSecrets:
        - name: depot-depot-pull
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
- apiVersion: batch/v1
  kind: Job
  metadata:
    annotations:
      depot.services.open-control-plane.io/hook-run: 6d94eb41e624
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
      helm.sh/hook: pre-upgrade
    creationTimestamp: "2026-12-31T00:35:58Z"
    generation: 1
    labels:
      batch.kubernetes.io/controller-uid: 03b043d3-aaac-4e68-b384-85b6966a0fb2
      batch.kubernetes.io/job-name: backup
      controller-uid: 03b043d3-aaac-4e68-b384-85b6966a0fb2
      job-name: backup
    managedFields:
    - apiVersion: batch/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:depot.services.open-control-plane.io/hook-run: {}
            f:depot.services.open-control-plane.io/spr-owner: {}
            f:helm.sh/hook: {}
        f:spec:
          f:template:
            f:spec:
              f:containers:
                k:{"name":"main"}:
                  .: {}
                  f:image: {}
                  f:name: {}
              f:imagePullSecrets:
                k:{"name":"depot-depot-pull"}: {}
              f:restartPolicy: {}
      manager: spr:depot.services.open-control-plane.io
      operation: Apply
      time: "2026-12-31T00:35:58Z"
    - apiVersion: batch/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:completionTime: {}
          f:conditions: {}
          f:startTime: {}
          f:succeeded: {}
      manager: ci-e2e.test
      operation: Update
      subresource: status
      time: "2026-12-31T00:35:58Z"
    name: backup
    namespace: depot-system
    uid: 03b043d3-aaac-4e68-b384-85b6966a0fb2
  spec:
    backoffLimit: 6
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    selector:
      matchLabels:
        batch.kubernetes.io/controller-uid: 03b043d3-aaac-4e68-b384-85b6966a0fb2
    suspend: false
    template:
      metadata:
        labels:
          batch.kubernetes.io/controller-uid: 03b043d3-aaac-4e68-b384-85b6966a0fb2
          batch.kubernetes.io/job-name: backup
          controller-uid: 03b043d3-aaac-4e68-b384-85b6966a0fb2
          job-name: backup
      spec:
        containers:
        - image: depot:6
          imagePullPolicy: IfNotPresent
          name: main
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        imagePullSecrets:
        - name: depot-depot-pull
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
- apiVersion: batch/v1
  kind: Job
  metadata:
    annotations:
      depot.services.open-control-plane.io/hook-run: a8088384668d
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
      helm.sh/hook: pre-upgrade
      landscape.spr.example.com/stalled: "true"
    creationTimestamp: "2026-12-31T00:35:59Z"
    generation: 1
    labels:
      batch.kubernetes.io/controller-uid: 55ed5f1e-1fa1-43ac-b4ad-0e07c2afa823
      batch.kubernetes.io/job-name: convert
      controller-uid: 55ed5f1e-1fa1-43ac-b4ad-0e07c2afa823
      job-name: convert
    managedFields:
    - apiVersion: batch/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:depot.services.open-control-plane.io/hook-run: {}
            f:depot.services.open-control-plane.io/spr-owner: {}
            f:helm.sh/hook: {}
            f:landscape.spr.example.com/stalled: {}
        f:spec:
          f:template:
            f:spec:
              f:containers:
                k:{"name":"main"}:
                  .: {}
                  f:image: {}
                  f:name: {}
              f:imagePullSecrets:
                k:{"name":"depot-depot-pull"}: {}
              f:restartPolicy: {}
      manager: spr:depot.services.open-control-plane.io
      operation: Apply
      time: "2026-12-31T00:35:59Z"
    - apiVersion: batch/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:completionTime: {}
          f:conditions: {}
          f:startTime: {}
          f:succeeded: {}
      manager: kubectl-patch
      operation: Update
      subresource: status
      time: "2026-12-31T00:36:02Z"
    name: convert
    namespace: depot-system
    uid: 55ed5f1e-1fa1-43ac-b4ad-0e07c2afa823
  spec:
    backoffLimit: 6
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    selector:
      matchLabels:
        batch.kubernetes.io/controller-uid: 55ed5f1e-1fa1-43ac-b4ad-0e07c2afa823
    suspend: false
    template:
      metadata:
        labels:
          batch.kubernetes.io/controller-uid: 55ed5f1e-1fa1-43ac-b4ad-0e07c2afa823
          batch.kubernetes.io/job-name: convert
          controller-uid: 55ed5f1e-1fa1-43ac-b4ad-0e07c2afa823
          job-name: convert
      spec:
        containers:
        - image: depot:6
          imagePullPolicy: IfNotPresent
          name: main
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        imagePullSecrets:
        - name: depot-depot-pull
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
- apiVersion: batch/v1
  kind: Job
  metadata:
    annotations:
      depot.services.open-control-plane.io/hook-run: e44fce4284cd
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
      helm.sh/hook: post-upgrade
    creationTimestamp: "2026-12-31T00:36:04Z"
    generation: 1
    labels:
      batch.kubernetes.io/controller-uid: 010441e2-751a-4683-bda4-d513f6abaae3
      batch.kubernetes.io/job-name: verify
      controller-uid: 010441e2-751a-4683-bda4-d513f6abaae3
      job-name: verify
    managedFields:
    - apiVersion: batch/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:depot.services.open-control-plane.io/hook-run: {}
            f:depot.services.open-control-plane.io/spr-owner: {}
            f:helm.sh/hook: {}
        f:spec:
          f:template:
            f:spec:
              f:containers:
                k:{"name":"main"}:
                  .: {}
                  f:image: {}
                  f:name: {}
              f:imagePullSecrets:
                k:{"name":"depot-depot-pull"}: {}
              f:restartPolicy: {}
      manager: spr:depot.services.open-control-plane.io
      operation: Apply
      time: "2026-12-31T00:36:04Z"
    - apiVersion: batch/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:completionTime: {}
          f:conditions: {}
          f:startTime: {}
          f:succeeded: {}
      manager: ci-e2e.test
      operation: Update
      subresource: status
      time: "2026-12-31T00:36:04Z"
    name: verify
    namespace: depot-system
    uid: 010441e2-751a-4683-bda4-d513f6abaae3
  spec:
    backoffLimit: 6
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    selector:
      matchLabels:
        batch.kubernetes.io/controller-uid: 010441e2-751a-4683-bda4-d513f6abaae3
    suspend: false
    template:
      metadata:
        labels:
          batch.kubernetes.io/controller-uid: 010441e2-751a-4683-bda4-d513f6abaae3
          batch.kubernetes.io/job-name: verify
          controller-uid: 010441e2-751a-4683-bda4-d513f6abaae3
          job-name: verify
      spec:
        containers:
        - image: depot:6
          imagePullPolicy: IfNotPresent
          name: main
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        imagePullSecrets:
        - name: depot-depot-pull
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
- apiVersion: batch/v1
  kind: Job
  metadata:
    annotations:
      depot.services.open-control-plane.io/hook-run: 5712e74981d2
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
      helm.sh/hook: pre-delete
      landscape.spr.example.com/stalled: "true"
    creationTimestamp: "2026-12-31T00:36:08Z"
    generation: 1
    labels:
      batch.kubernetes.io/controller-uid: 1a34684c-6891-4ccb-aa06-cf5bd6dbb1ff
      batch.kubernetes.io/job-name: wipe
      controller-uid: 1a34684c-6891-4ccb-aa06-cf5bd6dbb1ff
      job-name: wipe
    managedFields:
    - apiVersion: batch/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:depot.services.open-control-plane.io/hook-run: {}
            f:depot.services.open-control-plane.io/spr-owner: {}
            f:helm.sh/hook: {}
            f:landscape.spr.example.com/stalled: {}
        f:spec:
          f:template:
            f:spec:
              f:containers:
                k:{"name":"main"}:
                  .: {}
                  f:image: {}
                  f:name: {}
              f:imagePullSecrets:
                k:{"name":"depot-depot-pull"}: {}
              f:restartPolicy: {}
      manager: spr:depot.services.open-control-plane.io
      operation: Apply
      time: "2026-12-31T00:36:08Z"
    name: wipe
    namespace: depot-system
    uid: 1a34684c-6891-4ccb-aa06-cf5bd6dbb1ff
  spec:
    backoffLimit: 6
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    selector:
      matchLabels:
        batch.kubernetes.io/controller-uid: 1a34684c-6891-4ccb-aa06-cf5bd6dbb1ff
    suspend: false
    template:
      metadata:
        labels:
          batch.kubernetes.io/controller-uid: 1a34684c-6891-4ccb-aa06-cf5bd6dbb1ff
          batch.kubernetes.io/job-name: wipe
          controller-uid: 1a34684c-6891-4ccb-aa06-cf5bd6dbb1ff
          job-name: wipe
      spec:
        containers:
        - image: depot:6
          imagePullPolicy: IfNotPresent
          name: main
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        imagePullSecrets:
        - name: depot-depot-pull
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
- apiVersion: depot.example.com/v1
  kind: Crate
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:35:39Z"
    generation: 1
    managedFields:
    - apiVersion: depot.example.com/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:depot.services.open-control-plane.io/spr-owner: {}
      manager: spr:depot.services.open-control-plane.io
      operation: Apply
      time: "2026-12-31T00:35:39Z"
    name: spare
    namespace: depot-system
    uid: f364822b-58b9-49a0-ab81-7f04d190a2bd
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:35:39Z"
    generation: 1
    managedFields:
    - apiVersion: admissionregistration.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:depot.services.open-control-plane.io/spr-owner: {}
      manager: spr:depot.services.open-control-plane.io
      operation: Apply
      time: "2026-12-31T00:35:39Z"
    name: depot
    uid: eab0fe02-55ce-4547-8ba2-d724c3b63685
onboarding:
- apiVersion: depot.services.open-control-plane.io/v1alpha1
  kind: Depot
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"depot.services.open-control-plane.io/v1alpha1","kind":"Depot","metadata":{"annotations":{},"name":"recorded","namespace":"default"},"spec":{"version":"2.0.0"}}
    creationTimestamp: "2026-12-31T00:35:37Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2026-12-31T00:36:07Z"
    finalizers:
    - depot.services.open-control-plane.io/finalizer
    generation: 6
    name: recorded
    namespace: default
    uid: e5919128-05e2-4f32-aeea-13ff1e65e884
  spec:
    managed: true
    version: 6.0.0
  status:
    appliedVersion: 6.0.0
    conditions:
    - lastTransitionTime: "2026-12-31T00:36:09Z"
      message: 'A hook holds the deletion: Job depot-system/wipe (pre-delete hook:
        has not completed: the ControlPlane has no nodes to run pods; without them
        the provider needs a workload cluster, see `spr guide workload`). The deletion
        policy force skips it'
      observedGeneration: 6
      reason: HookPending
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-31T00:36:09Z"
      message: 'A hook holds the deletion: Job depot-system/wipe (pre-delete hook:
        has not completed: the ControlPlane has no nodes to run pods; without them
        the provider needs a workload cluster, see `spr guide workload`). The deletion
        policy force skips it'
      observedGeneration: 6
      reason: HookPending
      status: "True"
      type: DeletionBlocked
    observedGeneration: 6
    phase: Terminating
    resources:
    - keep: true
      kind: Namespace
      location: ControlPlane
      name: depot-system
      phase: Ready
    - apiGroup: apiextensions.k8s.io
      kind: CustomResourceDefinition
      location: ControlPlane
      name: crates.depot.example.com
      phase: Ready
    - apiGroup: apiextensions.k8s.io
      kind: CustomResourceDefinition
      location: ControlPlane
      name: pallets.depot.example.com
      phase: Ready
    - kind: Secret
      location: ControlPlane
      name: login
      namespace: depot-system
      phase: Ready
    - kind: Secret
      location: ControlPlane
      name: depot-depot-pull
      namespace: depot-system
      phase: Ready
    - apiGroup: apps
      kind: Deployment
      location: ControlPlane
      name: server
      namespace: depot-system
      phase: Ready
    - apiGroup: admissionregistration.k8s.io
      kind: ValidatingWebhookConfiguration
      location: ControlPlane
      name: depot
      phase: Ready
    - apiGroup: depot.example.com
      kind: Crate
      location: ControlPlane
      name: spare
      namespace: depot-system
      phase: Ready
    - apiGroup: batch
      kind: Job
      location: ControlPlane
      message: 'pre-delete hook: has not completed: the ControlPlane has no nodes
        to run pods; without them the provider needs a workload cluster, see `spr
        guide workload`'
      name: wipe
      namespace: depot-system
      phase: Progressing
platform:
- apiVersion: depot.services.open-control-plane.io/v1alpha1
  kind: ProviderConfig
  metadata:
    annotations:
      depot.services.open-control-plane.io/dependents: default/recorded
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"depot.services.open-control-plane.io/v1alpha1","kind":"ProviderConfig","metadata":{"annotations":{},"name":"depot"},"spec":{"pollInterval":"1m","versions":[{"chartVersion":"1.0.0","helmValues":{},"version":"1.0.0"}]}}
    creationTimestamp: "2026-12-31T00:35:22Z"
    finalizers:
    - depot.services.open-control-plane.io/in-use
    generation: 3
    labels:
      depot.services.open-control-plane.io/in-use: v1
    name: depot
    uid: 6ec72e4a-1375-4e76-80fe-a7f479977b16
  spec:
    imagePullSecrets:
    - name: depot-pull
    pollInterval: 1m
    versions:
    - chartVersion: 1.0.0
      helmValues: {}
      version: 1.0.0
    - chartVersion: 1.0.0
      helmValues:
        legacy: true
        palletVersions:
        - v1alpha1
        - v1
        tag: "2"
      version: 2.0.0
    - chartVersion: 1.0.0
      helmValues:
        palletVersions:
        - v1alpha1
        - v1
        tag: "3"
      version: 3.0.0
    - chartVersion: 1.0.0
      helmValues:
        palletVersions:
        - v1
        tag: "4"
      version: 4.0.0
    - chartVersion: 1.0.0
      helmValues:
        palletVersions:
        - v1
        palletWeight: false
        tag: "5"
      version: 5.0.0
    - chartVersion: 1.0.0
      helmValues:
        hooks: true
        palletVersions:
        - v1
        palletWeight: false
        tag: "6"
      version: 6.0.0
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T00:35:25Z"
      message: The config is in effect
      observedGeneration: 3
      reason: ReconcileSuccess
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-31T00:35:38Z"
      message: In use by default/recorded
      observedGeneration: 3
      reason: DependentsPresent
      status: "True"
      type: InUse
    - lastTransitionTime: "2026-12-31T00:35:25Z"
      message: No service runs a version that was withdrawn
      observedGeneration: 3
      reason: VersionsOffered
      status: "False"
      type: VersionWithdrawn
    observedGeneration: 3
    phase: Ready
    readyServices: 0
    services: 1
    versions:
    - offered: true
      services: 0
      version: 1.0.0
    - offered: true
      services: 0
      version: 2.0.0
    - offered: true
      services: 0
      version: 3.0.0
    - offered: true
      services: 0
      version: 4.0.0
    - offered: true
      services: 0
      version: 5.0.0
    - offered: true
      services: 1
      version: 6.0.0
- apiVersion: v1
  data:
    record.json: '{"format":1,"uid":"e5919128-05e2-4f32-aeea-13ff1e65e884","stage":"BeforeTeardown","started":true,"block":{"reason":"HookPending","since":"2026-12-31T00:36:09Z"},"applied":{"version":"6.0.0","digest":"a8f5152fb569e8adb7f8dec9-d68b34a0384eb16aa613beb8","spec":{"version":"6.0.0","managed":true},"releases":[{"revision":1,"inputs":"-"},{"name":"depot","revision":5,"inputs":"d68b34a0384eb16aa613beb8"}],"deleteHooks":true},"deleteHooks":{"run":"d1f88ff0-fcf1-446b-99d3-959c9797799f","attempt":{"step":"46eca25ecd0f","key":"79363c008050","of":{"location":"ControlPlane","group":"batch","kind":"Job","namespace":"depot-system","name":"wipe"}}},"entries":[{"location":"ControlPlane","kind":"Namespace","name":"depot-system","version":"v1","wave":"Namespace","keep":true,"fingerprint":"8f2715c912569a3f3dc1a8d5"},{"location":"ControlPlane","group":"apiextensions.k8s.io","kind":"CustomResourceDefinition","name":"crates.depot.example.com","version":"v1","wave":"CRD","fingerprint":"f35fe42e9fd775143cd2fbc9","established":true},{"location":"ControlPlane","group":"apiextensions.k8s.io","kind":"CustomResourceDefinition","name":"pallets.depot.example.com","version":"v1","wave":"CRD","fingerprint":"1e61b6710676ad17cd98a66e","established":true},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"login","version":"v1","wave":"Base","fingerprint":"9863db486987a0e1ef6db2d2"},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"depot-depot-pull","version":"v1","wave":"Base","fingerprint":"0dab04ef031b07c6631f6474"},{"location":"ControlPlane","group":"apps","kind":"Deployment","namespace":"depot-system","name":"server","version":"v1","wave":"Workload","fingerprint":"ffff7c55d94ab7e97f6c9899"},{"location":"ControlPlane","group":"admissionregistration.k8s.io","kind":"ValidatingWebhookConfiguration","name":"depot","version":"v1","wave":"Registration","fingerprint":"d69016e7541d9d8d2091ec05"},{"location":"ControlPlane","group":"depot.example.com","kind":"Crate","namespace":"depot-system","name":"spare","version":"v1","wave":"Custom","fingerprint":"a747d7dfcf005e273288067a"},{"location":"ControlPlane","group":"batch","kind":"Job","namespace":"depot-system","name":"backup","version":"v1","wave":"Workload","hook":true,"fingerprint":"4e94f30f651635b07763e871","ran":"66e66c44ca0b130f29f3f01a"},{"location":"ControlPlane","group":"batch","kind":"Job","namespace":"depot-system","name":"convert","version":"v1","wave":"Workload","hook":true,"fingerprint":"1a5e92f1ea6373084fe3a319","ran":"66e66c44ca0b130f29f3f01a"},{"location":"ControlPlane","group":"batch","kind":"Job","namespace":"depot-system","name":"verify","version":"v1","wave":"Workload","hook":true,"fingerprint":"4ef20571485de83b0fbcbc4d","ran":"66e66c44ca0b130f29f3f01a"},{"location":"ControlPlane","group":"batch","kind":"Job","namespace":"depot-system","name":"wipe","version":"v1","wave":"Workload","hook":true,"fingerprint":"3cf23540666d51b96ffe875b"}]}'
  kind: ConfigMap
  metadata:
    annotations:
      depot.services.open-control-plane.io/service: default/recorded
    creationTimestamp: "2026-12-31T00:35:38Z"
    labels:
      depot.services.open-control-plane.io/record: "true"
      openmcp.cloud/managed-by: depot
    name: depot--recorded--record
    namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    uid: 4ec23d64-66b8-4817-a78b-e29c6455f6b5
- apiVersion: v1
  data:
    chart.depot: H4sIAAAAAAAA/9SUwW8aOxDG7+/PmPOGBJYA2dtT8g4vqiKaSKmqisOsd1gcvLZrz5IgtP97ZS9BEDaV2qJKueHF/ma+7zf2BubGVciQ9ROQ2tbsIYNiNMnTIV6kkyHl/RHiqJ/mlE/6V4PxeFykOB7k1L/IB5fjdDhAEsPB5UUqRoP+ZTFIiytIwORPJILYtw2glY/kvDQasrCgFyYdlr63nPieNOerPiSwlLqADK5rz6a6J29qJ+iG5lJLDmcTqIixQEbINqCxIshAOGTyvYKs4R69YGUV9YSpoEnAWxJha+lMbYOto01JlPFh02v1oAcJWFU7VLsCUU4YG0rehSMWBRWQwKo11hrd9hTdeLGgKnZqLOl/p/8/pg+7T7yOSm1I0ARxcisqIGNXUwKejcOS2mUza5rkTYr7gT2QcMTd8ShTSh2bZyd1ebP916L3z8aF0/nwfvk0Kqv7fDH9Kj8v4bjYqZCh1oaR27g24K07Z6qsQg7OIXgNrW5bt6gU8QnRTqPgPtttiRPDtc5Ycixp67Lt9PCrMljsDUJLJw7C8Wj88bCgtf6A1w1ZZdYV6XemJuq7/Zw9KRJsXPhdIYvFJ8xJRStodwDadrdI49b36TujVCz2NP1+t779bx7KqXdVXxsRRjNKTa6FIqvovN2YjSB5a2HWNB2BFJX04bejUnp2sauuwX5EJQtkqcsvlC+MWV4bPZdl3Z7oDm/X85uiRyN6eIW2704XDYuOOgTzwOFA5NbkP79yC1JVzy/Og5Uw/47Oals6LPYvXo5iWdt9+vtIfxVEheEBmiXgyDM6nholxTrcNIqAOvCc1liYKl14gZZ63roDAp7DC9Dx+AijV+T4Y4dgPHfgXZGT8/XHduborCBF/Jt0n6WlvxjArPnnRwAAAP//8ZRvvmgJAAA=
    spr.delete-hooks: H4sIAAAAAAAA/7yUT2sbPRDG7+/HmLO8JrwQ6B7bS5tDCS20hZDDWPs4VixphDTr1IT97kWrpPlrN5f2srBCo5nf88zMLa0lB1bqTwy5mEYt1BMZktU1bP2Jo/eGNiLbQv3FLXmxrE4i9fRBombx554jyNDWxYF6+swBJbGtR5EDqKcBSXRR9kURyNAOubQXdidk6IZ3eBa3BRL1mkcYshIVUam/JU7u29PYV3IGKA+sPAfEKDqXW+rvXEdXkHfOonSSEBe2QSxSpeicLEvKC7mJyHOO5YA1j16XGVbygIGm17GmaTJvUOcrbIbeSdNKfqHPk+fbN43eH1TuPZea4ahQ94p0g9gtspW4dlfXZb6A/dlm+PFF7P7TKf4/eVcRn5f7r1V9gn1Qq8mQ7lM93o4r5AhFqdleQP7BnKssY6KeVqx282DWmaze5NSNSzjoznfJWy88UJui+7YudoNh9KgKBgmIddguKGUsBngo6NJQhkc19y5x5eW1In9s43h8QGaY5eMxaTx/20pDG/jQlc2y8T5mMuQ5DsVyQldS7vCTQ/LorIRlUfYetc7K9agj7uQ91gUlwVYARUiedVb1/qwCsIvIbYG5wFe/n+hPH1wM7CJNl6bdOB+9b93fwg515zTbVJSznot3dl/XEXbIdSNM0+X0368AAAD//9Sk9n9kBQAA
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/created-for: e5919128-05e2-4f32-aeea-13ff1e65e884
    creationTimestamp: "2026-12-31T00:35:39Z"
    labels:
      openmcp.cloud/managed-by: depot
    name: depot--recorded--stored
    namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    uid: 2c6f45be-0a35-4422-bbd6-fc06c23124a3
  type: Opaque
- apiVersion: v1
  data:
    .dockerconfigjson: eyJhdXRocyI6e319
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/dependents: default/recorded
    creationTimestamp: "2026-12-31T00:35:23Z"
    finalizers:
    - depot.services.open-control-plane.io/in-use
    labels:
      depot.services.open-control-plane.io/in-use: v1
    name: depot-pull
    namespace: openmcp-system
    uid: 348c7fef-a7b0-40ab-81db-f16bbf34c110
  type: kubernetes.io/dockerconfigjson
- apiVersion: clusters.openmcp.cloud/v1alpha1
  kind: AccessRequest
  metadata:
    creationTimestamp: "2026-12-31T00:35:38Z"
    finalizers:
    - clusters.openmcp.cloud/clusteraccess
    - clusters.openmcp.cloud/finalizer
    generation: 2
    labels:
      clusters.openmcp.cloud/provider: landscape
      openmcp.cloud/managed-by: depot
      openmcp.cloud/managed-purpose: default.recorded.mcp
      openmcp.cloud/onboarding-name: recorded
      openmcp.cloud/onboarding-namespace: default
    name: depot--recorded--mcp
    namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    uid: dee0f804-e58b-4398-98e4-5b43b54c7f45
  spec:
    clusterRef:
      name: mcp
      namespace: openmcp-system
    requestRef:
      name: recorded
      namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    token:
      roleRefs:
      - kind: ClusterRole
        name: cluster-admin
