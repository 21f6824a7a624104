apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: glazes.kiln.example.com
spec:
  group: kiln.example.com
  scope: Namespaced
  names: {kind: Glaze, plural: glazes}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pots.kiln.example.com
spec:
  group: kiln.example.com
  scope: Namespaced
  names: {kind: Pot, plural: pots}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: readings.kiln.example.com
spec:
  group: kiln.example.com
  scope: Namespaced
  names: {kind: Reading, plural: readings}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
