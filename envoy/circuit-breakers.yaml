# Out of the way: the defaults stop at 1,024 streams and 3 retries. The processor's limits decide what is admitted.
thresholds:
  - {max_connections: 1000000, max_pending_requests: 1000000, max_requests: 1000000, max_retries: 1000000}
