# A tenant applies this to the onboarding cluster. It belongs to the ControlPlane
# of the same namespace and name.
apiVersion: scaffold.services.open-control-plane.io/v1alpha1
kind: Scaffold
metadata:
  name: dev
  namespace: default
spec:
  version: "v1"
