apiVersion: v2
name: sluice
description: An LLM gateway on Envoy.
type: application
version: 0.1.0
appVersion: "0.1.0"
# Native sidecars are on by default from here.
kubeVersion: ">=1.29.0-0"
keywords: [llm, gateway, envoy]
