apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: backups.backup.example.com}
spec:
  group: backup.example.com
  scope: Namespaced
  names: {kind: Backup, plural: backups}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: backup-operator, namespace: default}
spec:
  selector: {matchLabels: {app: backup-operator}}
  template:
    metadata: {labels: {app: backup-operator}}
    spec: {containers: [{name: operator, image: "example.com/backup-operator:1"}]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: backup-operator
  namespace: default
  annotations: {example.com/serves-group: backup.example.com}
---
apiVersion: backup.example.com/v1
kind: Backup
metadata: {name: nightly, namespace: default}
