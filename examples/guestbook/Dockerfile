FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
# go.mod points at a checkout outside this folder, which the build cannot see. Copy
# it to third_party/spr and point the replace directive there before building an image.
COPY third_party/ third_party/
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -X github.com/spr/spr/runtime/internal/controller.providerVersion=$VERSION" -o /provider .

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /provider /provider
USER 65532:65532
ENTRYPOINT ["/provider"]
