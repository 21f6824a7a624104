# With the CRD and the namespace, each stage of a teardown has something to remove.
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ randAlphaNum 16 | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  selector: {matchLabels: {app: depot}}
  template:
    metadata:
      labels: {app: depot}
      annotations: {rollme: {{ randAlphaNum 8 | quote }}}
    spec: {containers: [{name: server, image: "depot:{{ .Values.tag }}"}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: depot}
---
apiVersion: depot.example.com/v1
kind: Crate
metadata: {name: spare}
