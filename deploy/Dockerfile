# From the top of the checkout, or of a release's archive:
#   docker build -f deploy/Dockerfile --build-arg BASE=my-site:1.0 -t queuety-pool .
# BASE needs the site's PHP and its extensions, and the site's directory as its WORKDIR. Without a site, any image will do.
ARG BASE=wordpress:php8.3-fpm

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=unknown TARGETARCH
ENV GOARCH=$TARGETARCH
RUN make build VERSION="$VERSION"
# The control socket goes in /tmp, which BASE may lack.
RUN mkdir /skeleton && mkdir -m 1777 /skeleton/tmp && CGO_ENABLED=0 go build -ldflags=-s -o /skeleton/tmp/ ./deploy/addpcntl

FROM ${BASE}
COPY --from=build /skeleton/ /
COPY --from=build /src/bin/ /usr/local/bin/
# PHP processes are forks of one template only with pcntl, which the official images lack.
USER 0:0
RUN ["/tmp/addpcntl"]
# www-data, by number so that Kubernetes can tell that it is not root.
USER 33:33
# Variables and not arguments, so that commands in the container see them. Any other variable outranks QUEUETY_DEFAULT.
ENV QUEUETY_SOURCES=all QUEUETY_DEFAULT="min-workers=2 max-workers=6"
ENV QUEUETY_CONTROL=/tmp/queuety-pool.sock QUEUETY_LISTEN=:9090
EXPOSE 9090
STOPSIGNAL SIGTERM
ENTRYPOINT ["/usr/local/bin/queuety-pool"]
