# The platform operator applies this to the platform cluster. It has the name of
# the ServiceProvider.
apiVersion: guestbook.services.open-control-plane.io/v1alpha1
kind: ProviderConfig
metadata:
  name: guestbook
spec:
  pollInterval: 1m
  # These name objects in the provider's namespace, which every pod of the service gets.
  # imagePullSecrets:
  #   - name: registry
  # caBundleRef: {name: private-ca, key: ca.crt}
  # A new build or config reaches the tenants in a rollout. See `spr guide rollouts`.
  # rollout: {first: [platform-team/*], soak: 1m, deadline: 10m}
  versions:
    - version: "0.1.0"
      # With no chartURL, this names a folder or a .tgz file in charts/.
      chartVersion: "0.1.0"
      helmValues: {}
