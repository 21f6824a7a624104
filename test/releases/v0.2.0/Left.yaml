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
    creationTimestamp: "2026-12-31T00:36:20Z"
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
      time: "2026-12-31T00:36:20Z"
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
      time: "2026-12-31T00:36:20Z"
    name: crates.depot.example.com
    uid: 00ce3af5-4f8f-4129-b7a4-39fe664bde41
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
- apiVersion: v1
  data:
    .dockerconfigjson: eyJhdXRocyI6e319
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:36:25Z"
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
      time: "2026-12-31T00:36:25Z"
    name: depot-depot-pull
    namespace: depot-system
    uid: 6f99dd84-f7cd-46e5-b128-e754fcea54a9
  type: kubernetes.io/dockerconfigjson
- apiVersion: v1
  data:
    password: TzRLTFJSbERpd2NLODNxRg==
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:36:21Z"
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
      time: "2026-12-31T00:36:25Z"
    name: login
    namespace: depot-system
    uid: 09f2148c-f0a1-4382-9d73-5a88f5b29249
  type: Opaque
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:36:21Z"
    generation: 3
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
      time: "2026-12-31T00:36:25Z"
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
      time: "2026-12-31T00:36:26Z"
    name: server
    namespace: depot-system
    uid: 0aac761f-31a5-4d24-8d8f-f47189c8cd10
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
          rollme: VTp9UU4d
        labels:
          app: depot
      spec:
        containers:
        - image: depot:1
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
- apiVersion: depot.example.com/v1
  kind: Crate
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:36:21Z"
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
      time: "2026-12-31T00:36:26Z"
    name: spare
    namespace: depot-system
    uid: 383f7dd6-223d-496b-b7fc-214510c65ef0
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:36:21Z"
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
      time: "2026-12-31T00:36:25Z"
    name: depot
    uid: 5a1aa10b-7732-4849-b82c-69cc79b90813
onboarding:
- apiVersion: depot.services.open-control-plane.io/v1alpha1
  kind: Depot
  metadata:
    annotations:
      depot.services.open-control-plane.io/deletion-policy: orphan
      depot.services.open-control-plane.io/take-over: "true"
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"depot.services.open-control-plane.io/v1alpha1","kind":"Depot","metadata":{"annotations":{"depot.services.open-control-plane.io/take-over":"true"},"name":"recorded","namespace":"default"},"spec":{"version":"1.0.0"}}
    creationTimestamp: "2026-12-31T00:36:21Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2026-12-31T00:36:27Z"
    finalizers:
    - depot.services.open-control-plane.io/finalizer
    generation: 2
    name: recorded
    namespace: default
    uid: 4486d10b-244a-4b53-9391-a575e5ec379d
  spec:
    managed: true
    version: 1.0.0
  status:
    appliedVersion: 1.0.0
    conditions:
    - lastTransitionTime: "2026-12-31T00:36:26Z"
      message: Version 1.0.0 is installed
      observedGeneration: 1
      reason: ReconcileSuccess
      status: "True"
      type: Ready
    observedGeneration: 1
    phase: Ready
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
    - lastTransitionTime: "2026-12-31T00:36:21Z"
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
      services: 0
      version: 6.0.0
- apiVersion: v1
  data:
    record.json: '{"format":1,"uid":"4486d10b-244a-4b53-9391-a575e5ec379d","stage":"Left","started":true,"applied":{"version":"1.0.0","digest":"1a71b8e82c79a207edbd6892","spec":{"version":"1.0.0","managed":true},"releases":[{"revision":2,"inputs":"-"},{"name":"depot","revision":2,"inputs":"b79f8503a3d6c9254ba954d7"}]},"surveyed":true,"entries":[{"location":"ControlPlane","kind":"Namespace","name":"depot-system","version":"v1","wave":"Namespace","keep":true,"fingerprint":"8f2715c912569a3f3dc1a8d5"},{"location":"ControlPlane","group":"apiextensions.k8s.io","kind":"CustomResourceDefinition","name":"crates.depot.example.com","version":"v1","wave":"CRD","fingerprint":"c5d8a0933add3bb2f62600bf","established":true},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"login","version":"v1","wave":"Base","fingerprint":"8b22f10d4f0e2902be25299a"},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"depot-depot-pull","version":"v1","wave":"Base","fingerprint":"0bd73b0e33999bbe348651d7"},{"location":"ControlPlane","group":"apps","kind":"Deployment","namespace":"depot-system","name":"server","version":"v1","wave":"Workload","fingerprint":"de0688fedea9e7fbfa9dac02"},{"location":"ControlPlane","group":"admissionregistration.k8s.io","kind":"ValidatingWebhookConfiguration","name":"depot","version":"v1","wave":"Registration","fingerprint":"d30f47e0064bffd2ae58b237"},{"location":"ControlPlane","group":"depot.example.com","kind":"Crate","namespace":"depot-system","name":"spare","version":"v1","wave":"Custom","fingerprint":"ff2b9ba054e835c4d1c101f3"}]}'
  kind: ConfigMap
  metadata:
    annotations:
      depot.services.open-control-plane.io/service: default/recorded
    creationTimestamp: "2026-12-31T00:36:21Z"
    labels:
      depot.services.open-control-plane.io/record: "true"
      openmcp.cloud/managed-by: depot
    name: depot--recorded--record
    namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    uid: b3ef391e-a2b3-483e-bd66-24ba69c60668
- apiVersion: v1
  data:
    chart.depot: H4sIAAAAAAAA/3RTTW/aQBC992fM2aImtsH4VgVVqhK1VdLQQ5XDeHcwW/aru2uSCPm/V7smiARy24GZ9968N97D2jiFAZppBkLbPnhooJ0v1nWVF1jwGVtcVWWLi6rkc5xiznLO6nzGy3paYVHN66v1vG6LWT7L86pqr2pWLiAD0/4lFsH+7AGtWJHzwmhoYkHPgXQs/WRb+4kwn3dTyGArNIcGrnsfjLojb3rHaElroUWIsxkoCsgxIDR70KgIGmAOA/kJJ2vChJ5RWUkTZhQMGXhLLLZ2zvQWGjhvyhKMj02v7BEPMrCydyiPBAmOGRspv8cRi4w4ZLAbFxsXPWhK23i2IZWUGkv6y89vq+L++FN4SUijSTBEcHI74tAE11MGPhiHHY3l8DgM2TsXTw27J+YoXLZHmk7oJD44obvl4V+L3j8ZF6d/lDe3d3dyKZ7YTV38+wrnZGitfxPRkqw0L4r0B6xpGXcagSdJLBgX3woD29xiSzIZj/aYTXIikLIyhhBbT7BRaxMwjGbvwRkpE9nql108PJQ80skPUV+FMKMDCk1uTEyoZPPY2EwPB3GywuMwXDCEK+Hj21EnfHBJ1aVbXqEUHIPQ3W9qN8Zsr41ei64fJy6bd9T8jvTset9+NYe7vZSGRUcwDI/Dp/8BAAD//8n2bwPvAwAA
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/created-for: 4486d10b-244a-4b53-9391-a575e5ec379d
    creationTimestamp: "2026-12-31T00:36:22Z"
    labels:
      openmcp.cloud/managed-by: depot
    name: depot--recorded--stored
    namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    uid: d1698190-2098-4132-8693-32ab15b0d5ab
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
    creationTimestamp: "2026-12-31T00:36:21Z"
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
    uid: b9e1232b-f77b-4131-bded-fb532a4671bc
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
