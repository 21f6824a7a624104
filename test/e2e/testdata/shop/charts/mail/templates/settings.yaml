apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Chart.Name }}}
data: {size: {{ .Values.size | default "none" }}}
