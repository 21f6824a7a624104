# Written by spr. Commit this folder, and do not edit it.
answers:
  blocking:
  - Note.sample.example.com
  group: scaffold.services.open-control-plane.io
  kind: Scaffold
  module: example.com/scaffold
  name: scaffold
  namespace: scaffold-system
  plural: scaffolds
  runtimeDir: ../..
  sample: true
  serviceVersion: v1
  tested: Deployment
format: 1
version: v0.3.0
