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
    creationTimestamp: "2026-12-31T00:35:26Z"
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
      time: "2026-12-31T00:35:26Z"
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
      time: "2026-12-31T00:35:26Z"
    name: crates.depot.example.com
    uid: ee1da78c-c0c7-4614-bcb6-da837e0f19e3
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
    creationTimestamp: "2026-12-31T00:35:26Z"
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
      time: "2026-12-31T00:35:26Z"
    name: depot-depot-pull
    namespace: depot-system
    uid: a4d3c2b1-35a6-47b3-80d7-f5bf3942af5e
  type: kubernetes.io/dockerconfigjson
- apiVersion: v1
  data:
    password: WU5XMnZwRmdvUnBFSkJNUg==
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:35:26Z"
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
      time: "2026-12-31T00:35:26Z"
    name: login
    namespace: depot-system
    uid: 80409128-76be-4710-b3a4-0b1e66154cd6
  type: Opaque
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:35:26Z"
    generation: 1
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
      time: "2026-12-31T00:35:26Z"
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
      time: "2026-12-31T00:35:26Z"
    name: server
    namespace: depot-system
    uid: 7b1ddcef-df22-4d69-b72e-06d51e13db3b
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
          rollme: dNFaIzZj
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
    creationTimestamp: "2026-12-31T00:35:26Z"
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
      time: "2026-12-31T00:35:26Z"
    name: spare
    namespace: depot-system
    uid: af8a694b-a252-4f86-9510-4cce3795e888
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    annotations:
      depot.services.open-control-plane.io/spr-owner: v1/default/recorded
    creationTimestamp: "2026-12-31T00:35:26Z"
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
      time: "2026-12-31T00:35:26Z"
    name: depot
    uid: 5c87f953-f225-4091-a430-405c5f7b3eb1
onboarding:
- apiVersion: depot.services.open-control-plane.io/v1alpha1
  kind: Depot
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"depot.services.open-control-plane.io/v1alpha1","kind":"Depot","metadata":{"annotations":{},"name":"recorded","namespace":"default"},"spec":{"version":"1.0.0"}}
    creationTimestamp: "2026-12-31T00:35:24Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2026-12-31T00:35:29Z"
    finalizers:
    - depot.services.open-control-plane.io/finalizer
    generation: 2
    name: recorded
    namespace: default
    uid: 94e0481b-1933-44da-8d5c-4d5792189b84
  spec:
    managed: true
    version: 1.0.0
  status:
    appliedVersion: 1.0.0
    blockers:
    - count: 1
      examples:
      - name: apples
        namespace: default
      group: depot.example.com
      kind: Crate
    conditions:
    - lastTransitionTime: "2026-12-31T00:35:30Z"
      message: 'Delete these from the ControlPlane first: 1 Crate (default/apples)'
      observedGeneration: 2
      reason: UserResourcesPresent
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-31T00:35:29Z"
      message: 'Delete these from the ControlPlane first: 1 Crate (default/apples)'
      observedGeneration: 2
      reason: UserResourcesPresent
      status: "True"
      type: DeletionBlocked
    observedGeneration: 2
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
    generation: 2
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
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T00:35:25Z"
      message: The config is in effect
      observedGeneration: 2
      reason: ReconcileSuccess
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-31T00:35:25Z"
      message: In use by default/recorded
      observedGeneration: 2
      reason: DependentsPresent
      status: "True"
      type: InUse
    - lastTransitionTime: "2026-12-31T00:35:25Z"
      message: No service runs a version that was withdrawn
      observedGeneration: 2
      reason: VersionsOffered
      status: "False"
      type: VersionWithdrawn
    observedGeneration: 2
    phase: Ready
    readyServices: 0
    services: 1
    versions:
    - offered: true
      services: 1
      version: 1.0.0
- apiVersion: v1
  data:
    record.json: '{"format":1,"uid":"94e0481b-1933-44da-8d5c-4d5792189b84","stage":"BeforeTeardown","started":true,"block":{"reason":"UserResourcesPresent","since":"2026-12-31T00:35:29Z"},"applied":{"version":"1.0.0","digest":"0b9903b59237d36748801c4f","spec":{"version":"1.0.0","managed":true},"releases":[{"revision":1,"inputs":"-"},{"name":"depot","revision":1,"inputs":"b79f8503a3d6c9254ba954d7"}]},"entries":[{"location":"ControlPlane","kind":"Namespace","name":"depot-system","version":"v1","wave":"Namespace","keep":true,"fingerprint":"8f2715c912569a3f3dc1a8d5"},{"location":"ControlPlane","group":"apiextensions.k8s.io","kind":"CustomResourceDefinition","name":"crates.depot.example.com","version":"v1","wave":"CRD","fingerprint":"509b85861efc4908546926aa","established":true},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"login","version":"v1","wave":"Base","fingerprint":"f25bd37b1c1ea09774125ac9"},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"depot-depot-pull","version":"v1","wave":"Base","fingerprint":"75275fbccaf821e0d7e21c7f"},{"location":"ControlPlane","group":"apps","kind":"Deployment","namespace":"depot-system","name":"server","version":"v1","wave":"Workload","fingerprint":"2fb2e3dc44c36804e9dc699c"},{"location":"ControlPlane","group":"admissionregistration.k8s.io","kind":"ValidatingWebhookConfiguration","name":"depot","version":"v1","wave":"Registration","fingerprint":"90191cb7ec46e23eef0be4af"},{"location":"ControlPlane","group":"depot.example.com","kind":"Crate","namespace":"depot-system","name":"spare","version":"v1","wave":"Custom","fingerprint":"77e2ed2b1bc5932bbcb58636"}]}'
  kind: ConfigMap
  metadata:
    annotations:
      depot.services.open-control-plane.io/service: default/recorded
    creationTimestamp: "2026-12-31T00:35:25Z"
    labels:
      depot.services.open-control-plane.io/record: "true"
      openmcp.cloud/managed-by: depot
    name: depot--recorded--record
    namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    uid: f9e03504-2313-4d47-842f-419e141475eb
- apiVersion: v1
  data:
    chart.depot: H4sIAAAAAAAA/3RT3W7aTBC9/x5jri0+82MwvmuTRkrVoopIRG3FxXh3MBv2T7trmhT53atdE0QCuduBmXPOnDM+wMY4hQGqYQZC2zZ4qKCezTdlkY9xzKdsPiomNc6LCZ/hEHOWc1bmUz4phwWOi1k52szKejzNp3leFPWoZJM5ZGDqJ2IR7PcB0IoVOS+MhioW9BxIx9IPdqUfCPP/fggZ7ITmUMFN64NRS/KmdYxuaSO0CHE2A0UBOQaE6gAaFUEFzGEgP+BkTRjQMyoracCMgi4Db4nF1saZ1kIFl01ZgvGx6ZU94kEGVrYO5YkgwTFjI+UijlhkxCGDfb9Yv+hRU9rGsy2ppNRY0p9+3K/GD6efwktC6k2CLoKT2xOHKriWMvDBOGyoL7t112XvXDw37IGYo3DdHmkaoZP44IRubo//WvT+j3Fx+uficbS3d41Z2i9fP39fwiUZWuvfRHRLVpoXRfoD1rSMO4/AkyQWjItvhYFtv2FNMhmP9pRNciKQsjKGEFvPsFFrEzD0Zh/AGSkTGV/c4f3fX0+RTn6I+iqEGR1QaHJ9YkIlm/vGang8iLMV1l13xRCuhI9vR43wwSVV1255hVJwDEI3j1RvjdndGL0RTdtPXDfvpPkd6cX1vv1qjnd7LQ2LjqDr1t1//wIAAP//Aa7eWO8DAAA=
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/created-for: 94e0481b-1933-44da-8d5c-4d5792189b84
    creationTimestamp: "2026-12-31T00:35:26Z"
    labels:
      openmcp.cloud/managed-by: depot
    name: depot--recorded--stored
    namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    uid: 15aa8061-d682-402f-9ef1-8c0c66a06f89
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
    creationTimestamp: "2026-12-31T00:35:25Z"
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
    uid: bdcd6de3-3ec9-4b3a-828c-aeefc1a49886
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
