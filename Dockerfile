FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/tepui ./cmd/tepui

FROM alpine:3.22
RUN adduser -D -u 10001 -h /data tepui
COPY --from=build /out/tepui /usr/local/bin/tepui
USER 10001
WORKDIR /data
EXPOSE 8086
HEALTHCHECK --interval=5s CMD ["tepui", "health"]
# No ENTRYPOINT, because container test libraries pass a whole command line.
CMD ["tepui", "emulator", "--address", "0.0.0.0:8086"]
