podAnnotations: {}
