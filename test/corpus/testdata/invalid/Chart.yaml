apiVersion: v2
name: invalid
version: 1.0.0
description: The API server refuses its only object.
