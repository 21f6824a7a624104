apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  chart: {{ .Chart.Version | quote }}
  kubernetes: {{ .Capabilities.KubeVersion.Version | quote }}
  hasShelves: {{ .Capabilities.APIVersions.Has "stock.example.com/v1/Shelf" | quote }}
  lookedUp: {{ dig "data" "colour" "nothing" (lookup "v1" "ConfigMap" "default" "theme") }}
---
apiVersion: v1
kind: Secret
metadata: {name: session}
stringData: {key: {{ randAlphaNum 32 | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ledger
  annotations: {helm.sh/resource-policy: keep}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ include "shop.name" . }}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: shop}}
  template:
    metadata:
      labels: {app: shop}
      annotations: {rollme: {{ randAlphaNum 8 | quote }}}
    spec: {containers: [{name: server, image: "example.com/shop:1"}]}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: migrate, image: "example.com/shop:1"}]}
