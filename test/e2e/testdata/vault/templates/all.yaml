{{- $fault := ternary .Values.fault "" .Release.IsUpgrade | default "" }}
{{- if eq $fault "refuses" }}{{ fail "provide your current password" }}{{ end }}
{{- $certificate := genSelfSignedCert "vault" nil nil 365 }}
apiVersion: v1
kind: Secret
metadata: {name: vault}
stringData:
  password: {{ if eq $fault "forgets" }}changeme{{ else }}x{{ randAlphaNum 16 }}{{ end }}
  token: x{{ randAlphaNum 16 }}
  revision: "{{ .Release.Revision }}"
  tls.crt: {{ quote $certificate.Cert }}
  tls.key: {{ quote $certificate.Key }}
