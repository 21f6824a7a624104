# A tenant applies this to the onboarding cluster. It belongs to the ControlPlane
# of the same namespace and name.
apiVersion: archive.services.open-control-plane.io/v1alpha1
kind: Archive
metadata:
  name: dev
  namespace: default
spec:
  version: "v1"
  bucket: backups
  credentialsSecret: bucket
  replicas: 1
---
apiVersion: v1
kind: Secret
metadata:
  name: bucket
  namespace: default
stringData:
  token: not-a-real-token
