- apiVersion: networking.istio.io/v1
  kind: VirtualService
  metadata: {name: sluice, namespace: $gatewayNamespace}
  spec:
    hosts: [$domain]
    gateways: [$gatewayName]
    http:
      # The processor answers every call, so only one that has missed it gets this.
      - name: sluice
        directResponse:
          status: 503
          body: {string: $notAttached}

- apiVersion: networking.istio.io/v1alpha3
  kind: EnvoyFilter
  metadata: {name: sluice, namespace: $gatewayNamespace}
  spec:
    workloadSelector: {labels: $selector}
    configPatches:
      # Not the mesh's cluster: that leads through a sidecar, which takes the reset at each call's end for a flood.
      - applyTo: CLUSTER
        match: {context: GATEWAY}
        patch: {operation: ADD, value: $cluster}
      - applyTo: HTTP_FILTER
        match:
          context: GATEWAY
          listener:
            filterChain:
              filter:
                name: envoy.filters.network.http_connection_manager
                subFilter: {name: envoy.filters.http.router}
        patch: {operation: INSERT_BEFORE, value: $filter}
      - applyTo: HTTP_ROUTE
        match:
          context: GATEWAY
          routeConfiguration:
            vhost:
              route: {name: sluice}
        patch:
          operation: MERGE
          value: {typed_per_filter_config: $enable}
