# Written by spr. Commit this folder, and do not edit it.
answers:
  blocking:
  - Backup.archive.example.com
  - Location.archive.example.com
  group: archive.services.open-control-plane.io
  kind: Archive
  module: example.com/archive
  name: archive
  namespace: archive-system
  plural: archives
  runtimeDir: ../..
  serviceVersion: v1
  tested: Deployment
format: 1
version: v0.3.0
