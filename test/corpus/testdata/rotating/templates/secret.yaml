apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  user: {{ .Values.user }}
  password: revision-{{ .Release.Revision }}
