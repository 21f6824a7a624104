apiVersion: v2
name: guestbook
description: A made-up service that serves the Entry objects of a cluster as a web page.
version: 0.1.0
