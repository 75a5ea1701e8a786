# Restores the addresses that a connection had before nftables redirected it, or before the proxy handed it on.
name: envoy.filters.listener.original_dst
typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.listener.original_dst.v3.OriginalDst}
