{{- $ca := genCAWithKey "passing" 1 (genPrivateKey "ecdsa") }}
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: {{ randAlphaNum 16 | quote }}
  tls.crt: {{ quote $ca.Cert }}
  tls.key: {{ quote $ca.Key }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
# Its name is the same under both tools, so spr would report a conflict if Helm's were still there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kept
  annotations: {helm.sh/resource-policy: keep}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  selector: {matchLabels: {app: server}}
  template:
    metadata:
      labels: {app: server}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      containers: [{name: server, image: example.com/server}]
