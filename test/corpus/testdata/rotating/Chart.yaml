apiVersion: v2
name: rotating
version: 1.0.0
description: Its schema forbids unknown keys, and its password changes with every render.
