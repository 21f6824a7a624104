{{- if .Values.legacy }}
---
apiVersion: v1
kind: Secret
metadata: {name: legacy}
{{- end }}
{{- if .Values.palletVersions }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pallets.depot.example.com}
spec:
  group: depot.example.com
  scope: Namespaced
  names: {kind: Pallet, plural: pallets}
  versions:
    {{- range $i, $version := .Values.palletVersions }}
    - name: {{ $version }}
      served: true
      storage: {{ eq $i 0 }}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                load: {type: string}
                {{- if $.Values.palletWeight }}
                weight: {type: integer}
                {{- end }}
    {{- end }}
{{- end }}
{{- if .Values.hooks }}
{{- range $name, $event := dict "backup" "pre-upgrade" "convert" "pre-upgrade" "verify" "post-upgrade" "wipe" "pre-delete" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: {{ $event }}
    {{- if has $name (list "convert" "wipe") }}
    # This Job runs until the test completes it.
    landscape.spr.example.com/stalled: "true"
    {{- end }}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: "depot:{{ $.Values.tag }}"}]}
{{- end }}
{{- end }}
