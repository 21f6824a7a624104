# A made-up backup service. Its users create Backups, which go to a Location.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backups.archive.example.com
spec:
  group: archive.example.com
  scope: Namespaced
  names: {kind: Backup, plural: backups}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [location]
              properties:
                location: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: locations.archive.example.com
spec:
  group: archive.example.com
  scope: Namespaced
  names: {kind: Location, plural: locations}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [bucket]
              properties:
                bucket: {type: string}
            status:
              type: object
              properties:
                phase: {type: string}
                url: {type: string}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: archive
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: archive}
  template:
    metadata:
      labels: {app.kubernetes.io/name: archive}
    spec:
      containers:
        - name: server
          image: example.com/archive:v2 # No such image exists.
          volumeMounts:
            - {name: credentials, mountPath: /credentials}
      volumes:
        - name: credentials
          secret: {secretName: credentials}
