image: example.com/kiln:1
nodeSelector: {}
webhooks: true
conversion: false
# These two need the pod to be in the ControlPlane.
ownCertificate: true
reading: true
defaultGlaze: false
hook:
  image: example.com/kiln:1
  command: create-certificate
