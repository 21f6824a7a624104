image: example.com/kiln:1
nodeSelector: {}
# These two need the pod to be in the ControlPlane.
webhooks: true
reading: true
defaultGlaze: false
hook:
  image: example.com/kiln:1
  command: create-certificate
