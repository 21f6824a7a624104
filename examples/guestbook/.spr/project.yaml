# Written by spr. Commit this folder, and do not edit it.
answers:
  blocking:
  - Entry.guestbook.example.com
  chart:
    version: 0.1.0
  group: guestbook.services.open-control-plane.io
  kind: Guestbook
  module: example.com/guestbook
  name: guestbook
  namespace: guestbook-system
  plural: guestbooks
  runtimeDir: ../..
  serviceVersion: 0.1.0
  tested: Deployment
  workload: true
format: 1
version: v0.3.0
