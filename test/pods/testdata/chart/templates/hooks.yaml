{{- define "hook" -}}
{helm.sh/hook: {{ quote . }}, helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}
{{- end }}
{{- if and .Values.webhooks .Values.ownCertificate }}
{{- $before := "pre-install,pre-upgrade" }}
{{- $after := "post-install,post-upgrade" }}
{{- $both := include "hook" (printf "%s,%s" $before $after) }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: kiln-hooks, annotations: {{ $both }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kiln-hooks, annotations: {{ $both }}}
rules:
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [get, create, update]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kiln-hooks, annotations: {{ $both }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kiln-hooks}
subjects: [{kind: ServiceAccount, name: kiln-hooks, namespace: {{ .Release.Namespace }}}]
{{- range $command, $moments := dict .Values.hook.command $before "patch-webhook" $after }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: kiln-hooks-{{ $command }}, annotations: {{ include "hook" $moments }}}
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: kiln-hooks
      restartPolicy: Never
      containers:
        - name: hook
          image: {{ $.Values.hook.image }}
          args: [{{ $command }}]
          terminationMessagePolicy: FallbackToLogsOnError
          env: [{name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
{{- end }}
{{- end }}
