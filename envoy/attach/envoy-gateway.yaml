- apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  metadata: {name: $routeName, namespace: $namespace}
  spec:
    parentRefs: [{name: $gatewayName, namespace: $gatewayNamespace}]
    hostnames: $hostnames
    rules:
      - filters:
          - type: ExtensionRef
            extensionRef: {group: gateway.envoyproxy.io, kind: HTTPRouteFilter, name: $routeName}

# The processor answers every call, so only one that has missed it gets this.
- apiVersion: gateway.envoyproxy.io/v1alpha1
  kind: HTTPRouteFilter
  metadata: {name: $routeName, namespace: $namespace}
  spec:
    directResponse:
      statusCode: 503
      contentType: application/json
      body: {type: Inline, inline: $notAttached}

- apiVersion: gateway.envoyproxy.io/v1alpha1
  kind: EnvoyExtensionPolicy
  metadata: {name: $routeName, namespace: $namespace}
  spec:
    targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: $routeName}]
    extProc:
      - backendRefs: [{name: $serviceName, port: $port}]
        failOpen: false
        processingMode:
          request: {body: FullDuplexStreamed, attributes: $peerAttributes}
          response: {body: FullDuplexStreamed}
        backendSettings:
          # The defaults stop at 1,024 calls, and their windows of 64 KB slow a large request down.
          circuitBreaker: {maxConnections: 1000000, maxPendingRequests: 1000000, maxParallelRequests: 1000000}
          connection: {bufferLimit: 16Mi}
          http2: {initialStreamWindowSize: 1Mi, initialConnectionWindowSize: 256Mi, maxConcurrentStreams: 100000}
