apiVersion: v2
name: kiln
version: 1.0.0
