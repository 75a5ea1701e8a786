match: {prefix: /, filter_state: $conditions}
direct_response:
  status: $status
  body: {inline_string: $body}
response_headers_to_add:
  - {header: {key: content-type, value: application/json}, append_action: OVERWRITE_IF_EXISTS_OR_ADD}
