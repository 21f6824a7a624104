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
    creationTimestamp: "2026-12-31T00:36:20Z"
    generation: 1
    managedFields:
    - apiVersion: apiextensions.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:group: {}
          f:names:
            f:kind: {}
            f:plural: {}
          f:scope: {}
          f:versions: {}
      manager: helm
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
    password: TzRLTFJSbERpd2NLODNxRg==
  kind: Secret
  metadata:
    annotations:
      meta.helm.sh/release-name: depot
      meta.helm.sh/release-namespace: depot-system
    creationTimestamp: "2026-12-31T00:36:21Z"
    labels:
      app.kubernetes.io/managed-by: Helm
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:meta.helm.sh/release-name: {}
            f:meta.helm.sh/release-namespace: {}
          f:labels:
            f:app.kubernetes.io/managed-by: {}
        f:stringData:
          f:password: {}
      manager: helm
      operation: Apply
      time: "2026-12-31T00:36:21Z"
    name: login
    namespace: depot-system
    uid: 09f2148c-f0a1-4382-9d73-5a88f5b29249
  type: Opaque
- apiVersion: v1
  data:
    release: SDRzSUFBQUFBQUFDLzZSWWEyK3p1TGIrSzRqek5lM0xwVWxMcFBsUWFIRkkwK1NFdEZ3OEhZMk1JVUJpR3lZWVVsTDF2eCtaWEpwMjJyUDM3QzIxRXBpMWxwZlg1Vm1QOHlZelJCTjVLTWRKV1hDNUorZHNXY2pETjNtWmJ5citaNXlVcEdpVFdCN0ttcUlOTGxUdFFsZWZGR1dvRDRhYWNqa1lYRityL2FzYkhjbzltYUIvcUJBbkZkN2tKYzhMSmc5bGgxVWNFU0xoZ3BZazRZbmNreXVPZUYzdG5kdGJmZS9KT0VNYkxqeWtDVWN4NGtnOGZ6bEVrMnlxdlZYMVVybFU1SjZNeXR3N0xUYWFNRVFLdkphSHJDYWtKL09FbGdUeHBKS0h2NStzblJaL2RYWXZXMFNKY0x2YlUzWmFNMENCV3pnanQ0QUw4KzU1UFU5RHY3OCt2TmVocnhLc20xbW9QVmNPOExKUVMxT3N1eG5VbnROSUM5TndZU3JRdDFzSUREM0t6U0lNSGxPc0dSd0dib0g4UG5OR2J1T014aVR5RFEwdXJoN0N3Q3c5NnJWWUkwMjBLdEo0ZGYrQU5GTER1eUo5MXJ3VnBwNWlVWlhFd0Y2SGdadk5jdk02b2phSFQwVWFBWU1odjI5WWJLcGdTbXFvdUZrTTdnZk9pRy9EWUxxTE5hTVZkaEs5U2pHMWEzaHZWeGhrMlJQenVITjNyem1qYllvRHI0bkJjN29NVk1QS0ZUNlpseGtHeElmQmVJZDhvNTdsWm9aSDVtNmloNjhXNVdWRTV3UG4zaVVZdkRhSnI1S0l6UjhpMzFOQy83UjNGNk5aYnU1Z01OWmdNQmIrYmFIL09MRHkyeFJyWGdYOXFSTHBqcERsWWVDdTBQMXJGbEt2d3JzaVRUUjdpKytLRkFKdkcrbXVzWndYcVROeVNSU1lWUmk0WkpZV3FXUGRwdWQ3Q3J0aXpRRS8yL21Rc2V1SUdrb1l1R1drOVhjaW5wZ2FWUVE2bjYrVDFteEZ2dWYrNnhZQmV4YjdTanF6ekJ0blpLdVI3aEpucE81OXNtNVRySnNrN1BhYU5oRnpNK1QzQ1dhUEE4Zm1weHhoeld0ajZyVVR5eXdqMzJaaXphRWlmb1l5WS96YXNmcCs2TCtxTUhpc1kyQXpZZDloYXJ5Y0YzeXlVUDVXSDZIdmNoUk11OXhnNmpFVWlOemJpbmlmME9vS3QvMHlhZzN0Y1Y1dWtOOWZ6M0pUMkM4aEVESjk1bWxlam9EUklHWGFSQlNXVVBmYWZTeXVmc3JqR2dabUU0K1VoOGxDNFJhMXQ4aURCTE9wMEJrNFlIK1dDZld1UWwvZFJ1QzVEaldEZjY2WHFkaUQvRlRIb3A4dzlRd3IvZTAzdVNmVEl1WjUxNnBmc0tZL1ZQVEwva0M1MFc4MFRZUHllKyticGk0NjVFSGtTMThuZXNVZFFPaDV2Q1Bnc2RDZjlrWE1mNmo5OHpnK1FYL2F3dURIZXErZ0gyZWhUZ3lMOGV2SndpUVJuYWZMUUhuNGJtOE03Q29Dbm5MS0xYdnNaTCtQc2IxRnZuY1ZBNjgreU5ab2wrMG1sRFJmNHF4aTNXMGliMHl3WnFpWVRva0xQSXI4ZmhrRDBrUnBLWEFvRTdVUVBvbTY3V2VSL3p4d1JtWVdnVmNTang3cmZiL01heGhrbWVnNXVPaXZJazM5MU1OUUh6ZHhjUHRqN3ZkOVBtMHdlQjQ0OTJJUGI0ZUJ2WUwrL01HeERoamE5YzNCYi91d3Y3Vk5NWGhWTWJXcldXNXVRLysxZ29HNzIyUEFNUjc5M1JFRHVyaU94bGxFWStKWWJqbXhidGZ4TVo3NTdlQi9GN2UxUiswcTlyM2RoQjMyc0QvczdQUGU0UUozd0RFV29pZGQ3VmdEWnpLcE01b1N6Q0FSbUJxUHhpbzg0SUJqbWJzWUdHM294MGNNSVhoeHUwYUwyKzBYL1JVQ0hnK2Zpb2U5WHFmYllPRFZjODhjZTZ2cFU2aGxKUExQTUcwdm95U0JLV3czSVMxSnFNL1A5SVZkczQxMGsyRG1sakI0L0tMYjdYdkszYWQxNnphTlIyVGJ6Ukp0L0pmQTVlOWs4R2dzZkd4alFFVGVIcjUrUDJCdkUvcHpFYitqcjd0NE5DNGpHaHZmMlhRc0VTY2xSWDZZanIvckM4MHJvWllwbitMM1dWK0hQbUZvOUduUE1tSXVnWnJYTGsrNStmeS83MFd2aHBaNXd2SFBhMlhuRit4bXZucnM1UkxtWjdWRXN5YlMrTzdzdTVnWkRDNXUxeDJtTGJicEdIZ2E5UHVLYzFjWURuRExVSituRGgxbm9jWlZiRG1wdzh3V0xsUVZnN2dOZlpjNCtXMGVha1l0NmpmKzRidjRobnpZRjg4WUdMdlkrdkpkSTF1NE9PbXVvZjlLWXZDYy96LzRsbmZ6MS9vMEx4NGl6WG40T2wrUFdDMjR4SGpmS3gxZU9aYVpSYlRmeEdBL2cwNzFBVElTQWFYR1d0cDA4MlozMUQzRTVaVFhqenBBd040NWx0dmhnMk5sbFpodGpqVmVSVnBmOUtOeWRzYnlyQzVXanUwV0tIaE1GOVRJbmRGWUZWZ2ErMzBGK2RzMEJoa1IvQUhyODFSZ0V4WVlBTHlkQTRneU9YSUpZTmR3TkYyRmdVa21iTHJGZVo4a3dPNWtKM1RhUkF0akYrL3JjajBUUG9qZVh6ajdjNDQrWS8yQkU0aTRLTEREUkZ1QngzNC85S0V6NGkwTXBrb1lqSlZuWUZUSW4vWm51VG1EQVNRNDM2WmRIUUM3akFTVzdZclUxMDh6aG9jK3FYL21Fdk16dkhNejJKckdjakUyZ3RNTStxSEcvK25jL2FNbk40alVnbGUveVZsUnJDdDV1RVNrU25veVNWS0UyOU5yaVFoSitJR2pDeHIreDNITlQvSTA0L0tRYitxa0ozT1VDbG92Q0h5RnM0U2lJNFhmdjMyNHBpaUtldEg5Q2RlNlAzSHBXT2JrTTh2SG03ajZoVGVDRW54aEFuOWpWSUZad2lCVG9OL2ZzNnEydjVtTkhtdmszelRuYkh5dWV3TGwrVFAxZHBGZ1RacDNEMzFZUnBSMGxmOFR1d24xY1NZcWJrSy9uNWJMZWJuRHdGdDFVdzNFYmFSNzJ4UHJzcjVVWWpjSnB5dUI5cUppUG00ajN2clVwVUZYWWNkdXZoUHNVQ0RTMldSZGRXdkJ0T3VnK0lPQkRFN1Q4SVBWYUk5Q2Q4OWloVDBGTTQ5TVBrKzgwOXB4ZWprai91MVVPMFBxd3lSekRkRTEvMDcxWGF2WHh2V2grdjZsOEVBZERIUlZVRVNaSXBZdms0ckxRL25pNHVLRi9ZKzBLT29OVG9aU2QvLzc5ZDE5VUVqNU9jOGtuaVdTNWQ1SmlNWGRzNml1cWtRNDZVa0p3cGxVY1pRbVVyR1VrTVFUdEltTExaTXlWRWxWUVJPZTVTeVZlQ0Z0RWxvMHllVUwrN2l1RHFWR2ZXSHJuTVZEYVpIZ1RjSmYyUEhtTzVUZXhEWkRpUlJwenQ1ZldNVTNPVXZ2OXA5S1ZGWGJZaE1QcFJkNWR2VXdjVjF5bDIveHc0MytsLzBpdjcrd2YzREljMzlRV1ZhL1BweTY2KzdtTkdIZk9WWWxteWJaQ00vS0JBOWZtQ1JWQ1Vrd0x6WkQ2WTBpanJNSmloSlNEYVUzVkpZSEg5N2ZoZURSa1U1TGtrNm05NitTUkw1UlBINURqQlVjQ1hvdkJEWUZJY0taRjlsN0tvM241NnU0Tzc0UTdOeVMzbkRCT01wWnNxbUcwdStmWE85Sk9VVnBwOXh0TVZSZjVQYy8vb3ZneFRTdnhPTW1TZk9LYnpvbkw5YzMxV1ZlbkFYVlF5U1BFYzlaNmllUndFMnJZTXM4cmZmeTN3VDZlUDcvMEszOWV2S0thRW1TUzF6UU0xOHNnWTNmNWJaRW0rVDloYjJ3ODE5YzFKNThLdjNqTHpJWFZWdnhoSFkvdzVTay9WTlVmQkhMUTdtcWtQeitmd0VBQVAvLzRDQ0k0NE1TQUFBPQ==
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-31T00:36:21Z"
    labels:
      modifiedAt: "1798677381"
      name: depot
      owner: helm
      status: deployed
      version: "1"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:release: {}
        f:metadata:
          f:labels:
            .: {}
            f:modifiedAt: {}
            f:name: {}
            f:owner: {}
            f:status: {}
            f:version: {}
        f:type: {}
      manager: Helm
      operation: Update
      time: "2026-12-31T00:36:21Z"
    name: sh.helm.release.v1.depot.v1
    namespace: depot-system
    uid: fc4d682e-7ceb-4b29-923d-6f8d343e6a8d
  type: helm.sh/release.v1
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      meta.helm.sh/release-name: depot
      meta.helm.sh/release-namespace: depot-system
    creationTimestamp: "2026-12-31T00:36:21Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: Helm
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:meta.helm.sh/release-name: {}
            f:meta.helm.sh/release-namespace: {}
          f:labels:
            f:app.kubernetes.io/managed-by: {}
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
      manager: helm
      operation: Apply
      time: "2026-12-31T00:36:21Z"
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
      time: "2026-12-31T00:36:21Z"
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
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
- apiVersion: depot.example.com/v1
  kind: Crate
  metadata:
    annotations:
      meta.helm.sh/release-name: depot
      meta.helm.sh/release-namespace: depot-system
    creationTimestamp: "2026-12-31T00:36:21Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: Helm
    managedFields:
    - apiVersion: depot.example.com/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:meta.helm.sh/release-name: {}
            f:meta.helm.sh/release-namespace: {}
          f:labels:
            f:app.kubernetes.io/managed-by: {}
      manager: helm
      operation: Apply
      time: "2026-12-31T00:36:21Z"
    name: spare
    namespace: depot-system
    uid: 383f7dd6-223d-496b-b7fc-214510c65ef0
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    annotations:
      meta.helm.sh/release-name: depot
      meta.helm.sh/release-namespace: depot-system
    creationTimestamp: "2026-12-31T00:36:21Z"
    generation: 1
    labels:
      app.kubernetes.io/managed-by: Helm
    managedFields:
    - apiVersion: admissionregistration.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:meta.helm.sh/release-name: {}
            f:meta.helm.sh/release-namespace: {}
          f:labels:
            f:app.kubernetes.io/managed-by: {}
      manager: helm
      operation: Apply
      time: "2026-12-31T00:36:21Z"
    name: depot
    uid: 5a1aa10b-7732-4849-b82c-69cc79b90813
onboarding:
- apiVersion: depot.services.open-control-plane.io/v1alpha1
  kind: Depot
  metadata:
    annotations:
      depot.services.open-control-plane.io/take-over: "true"
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"depot.services.open-control-plane.io/v1alpha1","kind":"Depot","metadata":{"annotations":{"depot.services.open-control-plane.io/take-over":"true"},"name":"recorded","namespace":"default"},"spec":{"version":"1.0.0"}}
    creationTimestamp: "2026-12-31T00:36:21Z"
    finalizers:
    - depot.services.open-control-plane.io/finalizer
    generation: 1
    name: recorded
    namespace: default
    uid: 4486d10b-244a-4b53-9391-a575e5ec379d
  spec:
    managed: true
    version: 1.0.0
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T00:36:22Z"
      message: 'No access yet: waiting for the platform to grant AccessRequest mcp--0b00fdc7-857e-843a-959c-7debd73f8e08/depot--recorded--mcp'
      observedGeneration: 1
      reason: WaitingForAccess
      status: "False"
      type: Ready
    observedGeneration: 1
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
    record.json: '{"format":1,"uid":"4486d10b-244a-4b53-9391-a575e5ec379d","started":true,"applied":{"version":"","digest":"","releases":[{"revision":1},{"name":"depot","revision":1}]},"changing":"1a71b8e82c79a207edbd6892","intact":true,"handover":{"histories":[{"kind":"Secret","namespace":"depot-system","release":"depot"}]},"entries":[{"location":"ControlPlane","kind":"Namespace","name":"depot-system","version":"v1","wave":"Namespace","keep":true},{"location":"ControlPlane","group":"apiextensions.k8s.io","kind":"CustomResourceDefinition","name":"crates.depot.example.com","version":"v1","wave":"CRD","foreign":true},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"login","version":"v1","wave":"Base","foreign":true},{"location":"ControlPlane","kind":"Secret","namespace":"depot-system","name":"depot-depot-pull","version":"v1","wave":"Base"},{"location":"ControlPlane","group":"apps","kind":"Deployment","namespace":"depot-system","name":"server","version":"v1","wave":"Workload","foreign":true},{"location":"ControlPlane","group":"admissionregistration.k8s.io","kind":"ValidatingWebhookConfiguration","name":"depot","version":"v1","wave":"Registration","foreign":true},{"location":"ControlPlane","group":"depot.example.com","kind":"Crate","namespace":"depot-system","name":"spare","version":"v1","wave":"Custom","foreign":true}]}'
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
