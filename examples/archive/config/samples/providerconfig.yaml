# The platform operator applies this to the platform cluster. It has the name of
# the ServiceProvider.
apiVersion: archive.services.open-control-plane.io/v1alpha1
kind: ProviderConfig
metadata:
  name: archive
spec:
  pollInterval: 1m
  # These name objects in the provider's namespace, which every pod of the service gets.
  # imagePullSecrets:
  #   - name: registry
  # caBundleRef: {name: private-ca, key: ca.crt}
  maxReplicas: 3
