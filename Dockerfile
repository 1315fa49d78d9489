# "make image" builds the same image without Docker.
# docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=TAG -t REPOSITORY:TAG --push .

ARG VERSION=dev

# The compiler runs on the builder's own platform and cross-compiles, so nothing is emulated.
FROM --platform=$BUILDPLATFORM golang:1.26.8 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY cloud cloud
COPY drain drain
COPY internal internal
COPY roller roller
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -tags kustomize_disable_go_plugin_support -trimpath -gcflags=all=-dwarf=false -ldflags "-s -w -X zoneroller/cmd/cli.version=$VERSION" -o /zoneroller ./cmd/zoneroller

# The binary is static and embeds its time zones. It needs only the certificate authorities.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /zoneroller /zoneroller
ARG VERSION
LABEL org.opencontainers.image.version=$VERSION
USER 65532:65532
EXPOSE 8080/tcp
ENTRYPOINT ["/zoneroller"]
