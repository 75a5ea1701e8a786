# Behind an Ingress.
ingress: {enabled: true, className: nginx, host: llm.example.com, tlsSecretName: llm-tls}
