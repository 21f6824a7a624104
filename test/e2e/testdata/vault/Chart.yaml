apiVersion: v2
name: vault
description: A chart whose upgrade has the fault that the value "fault" names.
version: 1.0.0
