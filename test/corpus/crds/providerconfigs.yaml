apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providerconfigs.corpus.example.com
  labels: {openmcp.cloud/cluster: platform}
spec:
  group: corpus.example.com
  scope: Cluster
  names: {kind: ProviderConfig, plural: providerconfigs}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
