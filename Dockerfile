# The module runs in Envoy's image, so it must be linked with a glibc that is no newer than Debian 12's.
FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
ARG BUILDARCH TARGETOS TARGETARCH VERSION=dev
RUN if [ "$TARGETARCH" != "$BUILDARCH" ]; then \
    apt-get update && apt-get install --yes --no-install-recommends "crossbuild-essential-$TARGETARCH"; fi
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/extproc ./cmd/extproc && mkdir /out/data
RUN scripts/build-module "$TARGETARCH" /out -trimpath -ldflags "-s -w -X main.release=$VERSION"

# The binary holds its own time zones, and needs only the authorities.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# The module is here for `extproc copy`, which hands it to Envoy's container.
COPY --from=build /out/extproc /out/libseawall.so /src/LICENSE /
# A new volume that is mounted here takes this owner.
COPY --from=build --chown=65532:65532 /out/data /var/lib/seawall
# Without Redis, lines are kept here.
ENV XDG_STATE_HOME=/var/lib/seawall
USER 65532:65532
ENTRYPOINT ["/extproc"]
