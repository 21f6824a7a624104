{{- if .Values.webhooks }}
apiVersion: v1
kind: Service
metadata: {name: kiln}
spec:
  selector: {app: kiln}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: kiln}
webhooks:
  - name: glazes.kiln.example.com
    clientConfig:
      service: {name: kiln, namespace: {{ .Release.Namespace }}, path: /glazes}
    rules: [{apiGroups: [kiln.example.com], apiVersions: ["*"], resources: [glazes], operations: [CREATE, UPDATE]}]
    failurePolicy: Fail
    sideEffects: None
    admissionReviewVersions: [v1]
{{- end }}
