{{- if .Values.conversion }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: racks.kiln.example.com}
spec:
  group: kiln.example.com
  scope: Namespaced
  names: {kind: Rack, plural: racks}
  versions:
    {{- range $version, $field := dict "v1" "size" "v2" "capacity" }}
    - name: {{ $version }}
      served: true
      storage: {{ eq $version "v1" }}
      schema:
        openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: { {{ $field }}: {type: integer}}}}}
    {{- end }}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {name: kiln, namespace: {{ .Release.Namespace }}, path: /convert}
{{- end }}
