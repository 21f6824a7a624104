# For the tests: Load reads only a folder of this name.
apiVersion: v1
kind: ConfigMap
metadata:
  name: original
