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
    creationTimestamp: "2026-12-26T19:16:21Z"
    generation: 1
    name: crates.depot.example.com
    uid: b906a6b4-b651-4318-aa0a-3e540fb238c6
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
    creationTimestamp: "2026-12-26T19:16:21Z"
    name: depot-depot-pull
    namespace: depot-system
    uid: 4ff4430d-df51-48b9-9d5b-e7c9f546c510
  type: kubernetes.io/dockerconfigjson
- apiVersion: v1
  data:
    password: blV3ZFU3ckVvQW1FYTlEcg==
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-26T19:16:21Z"
    name: login
    namespace: depot-system
    uid: d35e5e4a-b504-4006-89c1-c95e9951a333
  type: Opaque
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-26T19:16:21Z"
    generation: 1
    name: server
    namespace: depot-system
    uid: cca9961d-a510-4ac0-8ced-a71282c92d77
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
          rollme: OE4qaQ8R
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
    creationTimestamp: "2026-12-26T19:16:22Z"
    generation: 1
    name: spare
    namespace: depot-system
    uid: f9e56590-e3e0-4d96-aab9-1a175136e48b
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-26T19:16:22Z"
    generation: 1
    name: depot
    uid: 5c38114d-3629-4843-9873-b1189b07864b
onboarding:
- apiVersion: depot.services.open-control-plane.io/v1alpha1
  kind: Depot
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"depot.services.open-control-plane.io/v1alpha1","kind":"Depot","metadata":{"annotations":{},"name":"recorded","namespace":"default"},"spec":{"version":"1.0.0"}}
    creationTimestamp: "2026-12-26T19:16:19Z"
    finalizers:
    - depot.services.open-control-plane.io/finalizer
    generation: 1
    name: recorded
    namespace: default
    uid: e2502313-1446-4a2f-8b80-a30ea863ee43
  spec:
    managed: true
    version: 1.0.0
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T19:16:22Z"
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
    - lastTransitionTime: "2026-12-26T19:16:21Z"
      message: In use by default/recorded
      observedGeneration: 2
      reason: DependentsPresent
      status: "True"
      type: InUse
    observedGeneration: 2
    phase: Ready
- apiVersion: v1
  data:
    record.json: '{"format":1,"uid":"e2502313-1446-4a2f-8b80-a30ea863ee43","started":true,"entries":[{"location":"ControlPlane","kind":"Namespace","name":"depot-system","version":"v1","wave":"Namespace","keep":true,"fingerprint":"b41ec2ae9a9a48c2f00eb365"},{"location":"ControlPlane","group":"apiextensions.k8s.io","kind":"CustomResourceDefinition","name":"crates.depot.example.com","version":"v1","wave":"CRD","fingerprint":"1a4615785a2e7d92cb0cebc0","established":true},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"login","version":"v1","wave":"Base","fingerprint":"dff7fef598514870894890b8"},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"depot-depot-pull","version":"v1","wave":"Base","fingerprint":"d4e8359fe077ab05c5084095"},{"location":"ControlPlane","group":"apps","kind":"Deployment","namespace":"depot-system","name":"server","version":"v1","wave":"Workload","fingerprint":"3a96cfc38cf46f1e7147f051"},{"location":"ControlPlane","group":"admissionregistration.k8s.io","kind":"ValidatingWebhookConfiguration","name":"depot","version":"v1","wave":"Registration","fingerprint":"4b22b534f9801d82c3435a15"},{"location":"ControlPlane","group":"depot.example.com","kind":"Crate","namespace":"depot-system","name":"spare","version":"v1","wave":"Custom","fingerprint":"20684f5dd703c8d10524c8dd"}]}'
  kind: ConfigMap
  metadata:
    annotations:
      depot.services.open-control-plane.io/service: default/recorded
    creationTimestamp: "2026-12-26T19:16:21Z"
    labels:
      depot.services.open-control-plane.io/record: "true"
      openmcp.cloud/managed-by: depot
    name: depot--recorded--record
    namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    uid: 52636c9b-e689-4ee9-8a27-235f59fcfb0d
- apiVersion: v1
  data:
    chart.depot: H4sIAAAAAAAA/3RTzW7jPAy8f4/Bs5Evju028a1oelhgsT8t2j0seqBl2tVGErWSnLYI/O4LyWmQNulNTMiZ4Qy9g46dxgB1noE0dggealh0XTPPy3K+yJcVVVjmq4VYXZSLtqC2KAW1DVYXVVk0K1F084tVucyLeTO/7Eq8xKqCDLj5QyKC/d4BWvlAzks2UMeCXgKZWPrZZulnkv/f5pDBRpoWargefGB9S54HJ2hNnTQyxNkMNAVsMSDUOzCoCWoQDgP5WUuWw4xeUFtFM8Eaxgy8JRFbe8eDhRpOm7IE42PTG3vEgwysGhyqA0GCE2wj5bc4YlFQCxlsp8WmRfea0jZePJFOStmSufrx5aG4O/wUXhPSZBKMEZzcllqogxsoAx/YYU9TOT6OY/bBxWPD7kg4CuftUdxLk8QHJ02/3v9r0ftndnHa3D+395fuhq/0Da7WDk7J0Fr/LqI1WcWvmswnrGkZdxyBJ0UisItvjUE8fcWGVDIe7SGb5EQgbVUMIbYeYaMxHDBMZu/AsVKJ7PtN+Rd/Lm8jnfoU9U2IYBNQGnJTYlInm6fGOt8fxNEKj+N4xpBWSx/fjnrpg0uqzt3yAyrZYpCm/0XNE/Pmmk0n+2GaOG/eQfMH0pPrff/V7O/2XBoWHcE4Po7//QsAAP//2T3jke8DAAA=
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-26T19:16:21Z"
    labels:
      openmcp.cloud/managed-by: depot
    name: depot--recorded--stored
    namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    uid: 29f6afd5-5461-49e8-8e87-bf358ae1ccd4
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
    creationTimestamp: "2026-12-26T19:16:21Z"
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
    uid: 7d3602d9-80be-4475-a0a6-dbea02e6508e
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
