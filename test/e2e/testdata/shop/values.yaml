replicas: 1
mail: {enabled: false}
cache: {size: small}
