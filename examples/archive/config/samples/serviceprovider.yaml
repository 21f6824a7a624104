# The platform operator applies this to the platform cluster to run the provider.
apiVersion: openmcp.cloud/v1alpha1
kind: ServiceProvider
metadata:
  name: archive
spec:
  # Set this to the image of a release. See `spr guide releasing`.
  image: example.com/archive:dev
