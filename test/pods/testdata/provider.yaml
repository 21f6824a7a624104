# The provider, as the platform launches it. The landscape's platform cluster has no node,
# so these pods run on the host's network, and take that cluster for their own.
apiVersion: ${API}
kind: ${KIND}
metadata: {name: provider-${COMMAND}, namespace: platform}
spec:
  ${SELECTOR}
  template:
    metadata:
      labels: {command: ${COMMAND}}
    spec:
      restartPolicy: ${RESTART}
      hostNetwork: true
      automountServiceAccountToken: false
      containers:
        - name: provider
          image: ${IMAGE}
          args: [${COMMAND}, --environment=test, --verbosity=INFO, --provider-name=kiln]
          env:
            - {name: POD_NAMESPACE, value: openmcp-system}
            - {name: KUBERNETES_SERVICE_HOST, value: 127.0.0.1}
            - {name: KUBERNETES_SERVICE_PORT, value: "${PORT}"}
          volumeMounts: [{name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]
      volumes: [{name: token, secret: {secretName: token}}]
