# A tenant applies this to their ControlPlane. It blocks the deletion of the service.
apiVersion: sample.example.com/v1
kind: Note
metadata:
  name: shopping
  namespace: default
spec:
  text: Milk, eggs
