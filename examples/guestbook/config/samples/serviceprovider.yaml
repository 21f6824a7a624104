# The platform operator applies this to the platform cluster to run the provider.
apiVersion: openmcp.cloud/v1alpha1
kind: ServiceProvider
metadata:
  name: guestbook
spec:
  # Build it with `make image IMAGE=...`, and push it where the platform can pull it.
  image: example.com/guestbook:dev
