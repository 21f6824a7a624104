controlPlane:
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-26T19:16:21Z"
    labels:
      kubernetes.io/metadata.name: depot-system
    name: depot-system
    uid: 36b0539f-8f5e-4bba-9311-ab9d83b7c088
  spec:
    finalizers:
    - kubernetes
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-26T19:16:29Z"
    generation: 1
    name: crates.depot.example.com
    uid: ab787667-a591-4ff6-9ff9-9d595ce837f2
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
    creationTimestamp: "2026-12-26T19:16:29Z"
    name: depot-depot-pull
    namespace: depot-system
    uid: 79c65dfb-2c4e-4546-97e2-b97644ebf56f
  type: kubernetes.io/dockerconfigjson
- apiVersion: v1
  data:
    password: UnFMVFpwQmFPM2dkUlE4Vg==
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-26T19:16:29Z"
    name: login
    namespace: depot-system
    uid: ee7a5638-4769-4ed0-aa77-dface8b61c4d
  type: Opaque
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-26T19:16:29Z"
    generation: 1
    name: server
    namespace: depot-system
    uid: eb0dcf32-7215-42d4-9ce1-6ee8c93e812a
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
          rollme: FBMOULpH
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
    creationTimestamp: "2026-12-26T19:16:29Z"
    generation: 1
    name: spare
    namespace: depot-system
    uid: cb21c09c-59d3-4f48-ba28-9619c6aad156
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-26T19:16:29Z"
    generation: 1
    name: depot
    uid: 9e6542ac-db81-40ff-9625-f5ce95d53840
onboarding:
- apiVersion: depot.services.open-control-plane.io/v1alpha1
  kind: Depot
  metadata:
    annotations:
      depot.services.open-control-plane.io/deletion-policy: orphan
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"depot.services.open-control-plane.io/v1alpha1","kind":"Depot","metadata":{"annotations":{},"name":"recorded","namespace":"default"},"spec":{"version":"1.0.0"}}
    creationTimestamp: "2026-12-26T19:16:28Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2026-12-26T19:16:30Z"
    finalizers:
    - depot.services.open-control-plane.io/finalizer
    generation: 2
    name: recorded
    namespace: default
    uid: b3984d00-acc6-4310-8558-e7138f4812be
  spec:
    managed: true
    version: 1.0.0
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T19:16:29Z"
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
    creationTimestamp: "2026-12-26T19:16:18Z"
    finalizers:
    - depot.services.open-control-plane.io/in-use
    generation: 2
    labels:
      depot.services.open-control-plane.io/in-use: v1
    name: depot
    uid: f89b724e-bb16-4aae-944a-e966423f2df6
  spec:
    imagePullSecrets:
    - name: depot-pull
    pollInterval: 1m
    versions:
    - chartVersion: 1.0.0
      helmValues: {}
      version: 1.0.0
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T19:16:21Z"
      message: The config is in effect
      observedGeneration: 2
      reason: ReconcileSuccess
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-26T19:16:28Z"
      message: In use by default/recorded
      observedGeneration: 2
      reason: DependentsPresent
      status: "True"
      type: InUse
    observedGeneration: 2
    phase: Ready
- apiVersion: v1
  data:
    record.json: '{"format":1,"uid":"b3984d00-acc6-4310-8558-e7138f4812be","stage":"Left","started":true,"entries":[{"location":"ControlPlane","kind":"Namespace","name":"depot-system","version":"v1","wave":"Namespace","keep":true,"fingerprint":"b41ec2ae9a9a48c2f00eb365"},{"location":"ControlPlane","group":"apiextensions.k8s.io","kind":"CustomResourceDefinition","name":"crates.depot.example.com","version":"v1","wave":"CRD","fingerprint":"505e7838efc2a7c4ad88f382","established":true},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"login","version":"v1","wave":"Base","fingerprint":"8ec62da56a65afe60a78824b"},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"depot-depot-pull","version":"v1","wave":"Base","fingerprint":"deaeaf287c48d960be09786f"},{"location":"ControlPlane","group":"apps","kind":"Deployment","namespace":"depot-system","name":"server","version":"v1","wave":"Workload","fingerprint":"9ff48a2258e55baa54563abe"},{"location":"ControlPlane","group":"admissionregistration.k8s.io","kind":"ValidatingWebhookConfiguration","name":"depot","version":"v1","wave":"Registration","fingerprint":"323646cef0709ef6d945c625"},{"location":"ControlPlane","group":"depot.example.com","kind":"Crate","namespace":"depot-system","name":"spare","version":"v1","wave":"Custom","fingerprint":"f4033d5a435dff6b3a35a10c"}]}'
  kind: ConfigMap
  metadata:
    annotations:
      depot.services.open-control-plane.io/service: default/recorded
    creationTimestamp: "2026-12-26T19:16:28Z"
    labels:
      depot.services.open-control-plane.io/record: "true"
      openmcp.cloud/managed-by: depot
    name: depot--recorded--record
    namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    uid: 50af4b5a-1d05-440d-bb1e-60e51315b1b5
- apiVersion: v1
  data:
    chart.depot: H4sIAAAAAAAA/3RTT2/aThC9/z7GnC1+GNsEfGuCqlaiTUtaKrXiMF6PzZb91901TYT83atdE0QCue3AzHtv3hsfoNFWoocyTYAr03kHJUyaphqneT6epLOCCszT+YTNp/mkzqjOckZ1hcW0yLNqzrJmPJ3nszQbV+ObJscbLApIQFe/iQWwXwdAw9dkHdcKylDQoycVSjfazdyI6//3KSSw46qGEu4657VckdOdZbSghivuw2wCkjzW6BHKAyiUBCUwi57cqCaj/YgeURpBI6Yl9Ak4Qyy0tlZ3Bkq4bEoijAtNz+wBDxIworMoTgQRjmkTKD+HEYOMakhgPyw2LHrUFLdxbEsyKtWG1LsvH9fZw+kn/xSRBpOgD+Bk91RD6W1HCTivLbY0lP2m75NXLp4b9kDMkr9uj9AtV1G8t1y1i+O/Bp37q22YXv1ZfvtpbvE+a+vV19kaLsnQGPciogUZoZ8kqTdY4zL2PAJHgpjXNrwlerZdYkUiGo/mlE10wpM0IoQQWs+wUSnt0Q9mH8BqISLZ+9tP99+X5kOgE2+iPgthWnnkiuyQGJfR5qGxTI8HcbbCpu+vGFJL7sLbUsudt1HVtVteo+A1eq7aH1Rttd7dadXwthsmrpt30vyK9OJ6X341x7u9loZBS9D3m/6/fwEAAP//VPfgr+8DAAA=
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-26T19:16:28Z"
    labels:
      openmcp.cloud/managed-by: depot
    name: depot--recorded--stored
    namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    uid: 1c7a97f3-d6af-4f9e-bdf6-626754a09d75
  type: Opaque
- apiVersion: v1
  data:
    .dockerconfigjson: eyJhdXRocyI6e319
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/dependents: default/recorded
    creationTimestamp: "2026-12-26T19:16:19Z"
    finalizers:
    - depot.services.open-control-plane.io/in-use
    labels:
      depot.services.open-control-plane.io/in-use: v1
    name: depot-pull
    namespace: openmcp-system
    uid: 5bd8e815-4404-459a-ade1-12025d7ff172
  type: kubernetes.io/dockerconfigjson
- apiVersion: clusters.openmcp.cloud/v1alpha1
  kind: AccessRequest
  metadata:
    creationTimestamp: "2026-12-26T19:16:28Z"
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
    uid: 2f6cc61c-8426-492b-ae29-9a1e78d413f1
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
