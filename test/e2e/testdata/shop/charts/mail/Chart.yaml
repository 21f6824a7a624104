apiVersion: v2
name: mail
version: 1.0.0
