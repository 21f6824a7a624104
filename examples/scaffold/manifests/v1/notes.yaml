# A small stand-in for a real service. Its users create Notes.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notes.sample.example.com
spec:
  group: sample.example.com
  scope: Namespaced
  names:
    kind: Note
    plural: notes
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
              required: [text]
              properties:
                text:
                  type: string
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: notes
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notes
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: notes
  template:
    metadata:
      labels:
        app.kubernetes.io/name: notes
    spec:
      serviceAccountName: notes
      containers:
        - name: controller
          image: example.com/notes:v1 # No such image exists.
