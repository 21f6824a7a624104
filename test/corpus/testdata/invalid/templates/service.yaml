apiVersion: v1
kind: Service
metadata: {name: server}
spec:
  ports: [{port: 100000}]
