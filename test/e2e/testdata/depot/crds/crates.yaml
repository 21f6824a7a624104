apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: crates.depot.example.com}
spec:
  group: depot.example.com
  scope: Namespaced
  names: {kind: Crate, plural: crates}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
