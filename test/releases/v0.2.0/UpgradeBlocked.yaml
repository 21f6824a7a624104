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
    generation: 3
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
      time: "2026-12-31T00:35:49Z"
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
                weight:
                  type: integer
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
    password: UUE1M3FaSVhERHBvYlZXZw==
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
      time: "2026-12-31T00:35:49Z"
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
      time: "2026-12-31T00:35:49Z"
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
      time: "2026-12-31T00:35:49Z"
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
          rollme: 0WWNwbTU
        labels:
          app: depot
      spec:
        containers:
        - image: depot:4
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
- apiVersion: depot.example.com/v1
  kind: Pallet
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"depot.example.com/v1alpha1","kind":"Pallet","metadata":{"annotations":{},"name":"bricks","namespace":"default"},"spec":{"load":"bricks","weight":900}}
    creationTimestamp: "2026-12-31T00:35:41Z"
    generation: 1
    managedFields:
    - apiVersion: depot.example.com/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:kubectl.kubernetes.io/last-applied-configuration: {}
        f:spec:
          .: {}
          f:load: {}
          f:weight: {}
      manager: kubectl-client-side-apply
      operation: Update
      time: "2026-12-31T00:35:41Z"
    name: bricks
    namespace: default
    uid: fbdddcde-f96d-4f5d-9d08-56de51d35c9d
  spec:
    load: bricks
    weight: 900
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
    finalizers:
    - depot.services.open-control-plane.io/finalizer
    generation: 4
    name: recorded
    namespace: default
    uid: e5919128-05e2-4f32-aeea-13ff1e65e884
  spec:
    managed: true
    version: 5.0.0
  status:
    appliedVersion: 4.0.0
    blockers:
    - count: 1
      examples:
      - name: bricks
        namespace: default
      group: depot.example.com
      kind: Pallet
    conditions:
    - lastTransitionTime: "2026-12-31T00:35:52Z"
      message: 'Version 5.0.0 drops fields that are in use. Remove them in the ControlPlane
        first: 1 Pallet (default/bricks [spec.weight]). To end the wait, set the version
        back to 4.0.0. To accept the loss, set the annotation depot.services.open-control-plane.io/allow-upgrade=true'
      observedGeneration: 4
      reason: FieldsWouldBeLost
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-31T00:35:52Z"
      message: 'Version 5.0.0 drops fields that are in use. Remove them in the ControlPlane
        first: 1 Pallet (default/bricks [spec.weight]). To end the wait, set the version
        back to 4.0.0. To accept the loss, set the annotation depot.services.open-control-plane.io/allow-upgrade=true'
      observedGeneration: 4
      reason: FieldsWouldBeLost
      status: "True"
      type: UpgradeBlocked
    observedGeneration: 4
    phase: Progressing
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
      services: 1
      version: 4.0.0
    - offered: true
      services: 0
      version: 5.0.0
    - offered: true
      services: 0
      version: 6.0.0
- apiVersion: v1
  data:
    record.json: '{"format":1,"uid":"e5919128-05e2-4f32-aeea-13ff1e65e884","started":true,"applied":{"version":"4.0.0","digest":"be1e25f11d35c040f44f392a","spec":{"version":"4.0.0","managed":true},"releases":[{"revision":1,"inputs":"-"},{"name":"depot","revision":3,"inputs":"8871d88e02df2bfd47dede2a"}]},"waiting":"c90ace4d-eeff-4102-b53e-12a22bb59fc3","entries":[{"location":"ControlPlane","kind":"Namespace","name":"depot-system","version":"v1","wave":"Namespace","keep":true,"fingerprint":"8f2715c912569a3f3dc1a8d5"},{"location":"ControlPlane","group":"apiextensions.k8s.io","kind":"CustomResourceDefinition","name":"crates.depot.example.com","version":"v1","wave":"CRD","fingerprint":"f35fe42e9fd775143cd2fbc9","established":true},{"location":"ControlPlane","group":"apiextensions.k8s.io","kind":"CustomResourceDefinition","name":"pallets.depot.example.com","version":"v1","wave":"CRD","fingerprint":"4e45e03b85e25eb7fbcc47ae","established":true},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"login","version":"v1","wave":"Base","fingerprint":"e9117c31294c3648d4d22d02"},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"depot-depot-pull","version":"v1","wave":"Base","fingerprint":"0dab04ef031b07c6631f6474"},{"location":"ControlPlane","group":"apps","kind":"Deployment","namespace":"depot-system","name":"server","version":"v1","wave":"Workload","fingerprint":"ecfcba376fa9128177e40991"},{"location":"ControlPlane","group":"admissionregistration.k8s.io","kind":"ValidatingWebhookConfiguration","name":"depot","version":"v1","wave":"Registration","fingerprint":"d69016e7541d9d8d2091ec05"},{"location":"ControlPlane","group":"depot.example.com","kind":"Crate","namespace":"depot-system","name":"spare","version":"v1","wave":"Custom","fingerprint":"a747d7dfcf005e273288067a"}]}'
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
    chart.depot: H4sIAAAAAAAA/6xUTU/bTBC+vz9jzlaIE+IE317BpSpFqFGhUsVhvDsxW/ZLu2MaFPm/V7s2USDhVG5eZ/b5nHgHGxcMMtRlAcr6jiPU0FRLuarKar5abs7LqazmohQzXJAUcyqnYrWYrmZVdVGWi+V8NtvI+flqOmtIyumCymYGBbjmN4kE9msH6NUdhaichTodaMtk0zFOnlZxotzZcwkFPCkroYbLLrIz3ym6Lgi6oo2yitPdAgwxSmSEegcWDUENIiBTnEjyjie0ReM1TYQz0BcQPYk02gbXeajheKjIMDENvbInPCjA6y6g3hNkOOF8orxJVzwKklDA82BsMDpqym6ieCSTlTpP9v/bL3fz9f4Vv2SkISToEziFZ5JQc+iogMguYEvDsX/o++JdioeBrUkE4tPxaNcqm8VzULa9Gn/1GOMfF9Lt5fWP7qZS669bsf12Qz/hmOyzKkNrHSMPce0g+nDGZLxGTs4heU1SR+ketSb+xGpvM+BhtyPFJ5frg/MUWNHoclD69q12KA8WYWgnL8LxavzzsqD38U1fV+S1ezFkP9iajB8Oc46kSbAL6dkgi8drbEhnK+j3BQxyx0rz6MftB6d1JgsXF9v76/Ui0ekPUV+FCGcZlaUwlKJMdj4M1gso3lt46PsTgUijYnoO1KrIIas6tdh3qJVEVra9p+bRuadLZzeq7YYbp8Pba35HerSib/9C43fnVBseA0HfP/T//Q0AAP//G0KxtK8FAAA=
  kind: Secret
  metadata:
    annotations:
      depot.services.open-control-plane.io/created-for: e5919128-05e2-4f32-aeea-13ff1e65e884
    creationTimestamp: "2026-12-31T00:35:51Z"
    labels:
      openmcp.cloud/managed-by: depot
    name: depot--recorded--pending
    namespace: mcp--0b00fdc7-857e-843a-959c-7debd73f8e08
    uid: 3852be7c-c26c-4032-8da8-34cdc81ae5a9
  type: Opaque
- apiVersion: v1
  data:
    chart.depot: H4sIAAAAAAAA/6xUy27bOhDd38+YteDYip0o2gXxJsBFkDatXbTIYkSOZDYUyZKjPGDo3wtSiuHEzqrZidLwPOYcewu19S0ylLMMlHEdByihKM5nsihomss6r2o5P5ckKUcs8qmg2TRHcba4wHlezWUxW8zPF1gTXZyJuha0OM0hA1v9JhHBfm0BnVqRD8oaKOOBnplMPIbJQxEmyp48ziCDB2UklHDVBbbtVwq284KWVCujON7NoCVGiYxQbsFgS1CC8MgUJpKc5Qk9Y+s0TYRtoc8gOBJxtPG2c1DC4VCWYEIcemWPeJCB051HvSNIcMK6SHkTrzgUJCGDx8HYYHTUlNwEsaE2KbWOzOXt9er0bveKXxLSsCToIzj5R5JQsu8og8DWY0PDsb/v++zdFvcXdkfCEx9fj7aNMkk8e2Wa5fjVYQhP1sfbXy4Xp39+Xv9YLp2tVusGDsk+KzI0xjLysK4tBOdPmFqnkaNziF6j1FG6Q62JPzHa2wS4n+1I8cnhOm8deVY0uhyUvn2rLcq9IgzpRB1PpJoN731Shqkhn0pyWJt/LhI6F95kuSSn7UtL5oNGJXy/n0EgTYKtj88tstj8jxXpZBPdLpxB7hh3Gv24Gd5qncim6/XNU/Xte6TTH6K+ChHWMCpDfghMtcn5MFjOIXtv4b7vjyxEtirEZ0+NCuyTqmOlX6FWElmZZk3VxtqHK2tq1XTDjePL22l+R3pQ37c/r/E/6VgaDj1B39/3//0NAAD//2F1T8rLBQAA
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
