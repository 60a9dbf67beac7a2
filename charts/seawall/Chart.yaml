apiVersion: v2
name: seawall
description: A waiting room, rate limits, a short cache and a write buffer for Envoy
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars, and hooks that sleep.
kubeVersion: ">=1.30.0-0"
