match: {prefix: /}
direct_response:
  status: 403
  body: {inline_string: "This proxy takes only CONNECT. Name it in HTTPS_PROXY, and not in HTTP_PROXY.\n"}
