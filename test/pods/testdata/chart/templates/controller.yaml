apiVersion: v1
kind: ServiceAccount
metadata: {name: kiln}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kiln}
rules:
  - {apiGroups: [kiln.example.com], resources: ["*"], verbs: [get, list, create, patch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kiln}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kiln}
subjects: [{kind: ServiceAccount, name: kiln, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kiln}
spec:
  selector:
    matchLabels: {app: kiln}
  template:
    metadata:
      labels: {app: kiln}
    spec:
      serviceAccountName: kiln
      nodeSelector: {{ toJson .Values.nodeSelector }}
      containers:
        - name: kiln
          image: {{ .Values.image }}
          args: [serve, --webhooks={{ .Values.webhooks }}, --register={{ and .Values.webhooks .Values.ownCertificate }}, --reading={{ .Values.reading }}, --default-glaze={{ .Values.defaultGlaze }}]
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
      {{- if .Values.webhooks }}
          # With ownCertificate, the pod is ready a moment before its webhook answers, as with many controllers.
          {{- if not .Values.ownCertificate }}
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1, timeoutSeconds: 10}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          {{- end }}
          volumeMounts: [{name: certs, mountPath: /certs}]
      volumes: [{name: certs, secret: {secretName: kiln-webhook}}]
      {{- end }}
