# A tenant applies this to the onboarding cluster. It belongs to the ControlPlane
# of the same namespace and name.
apiVersion: guestbook.services.open-control-plane.io/v1alpha1
kind: Guestbook
metadata:
  name: dev
  namespace: default
spec:
  version: "0.1.0"
