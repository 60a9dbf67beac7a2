version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  # KEDA fixes the names that are part of a call's path, and shares messages
  # between calls.
  ignore_only:
    PACKAGE_VERSION_SUFFIX: [proto/externalscaler]
    SERVICE_SUFFIX: [proto/externalscaler]
    RPC_REQUEST_RESPONSE_UNIQUE: [proto/externalscaler]
    RPC_REQUEST_STANDARD_NAME: [proto/externalscaler]
    RPC_RESPONSE_STANDARD_NAME: [proto/externalscaler]
