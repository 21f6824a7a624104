apiVersion: v2
name: passing
version: 1.0.0
description: Has a CRD, a claim, a kept object, a random password and a certificate.
