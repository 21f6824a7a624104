apiVersion: v2
name: depot
version: 1.0.0
