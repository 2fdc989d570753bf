# Publishes the archives, the packages and the image of a tag such as v1.2.0.
name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    env:
      VERSION: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make dist VERSION="$VERSION"

      # The base's pcntl extension is compiled for each architecture.
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Build the image, as files for docker load
        run: |
          for arch in amd64 arm64; do
            image="dist/queuety-pool-$VERSION-image-$arch.tar"
            docker buildx build --file deploy/Dockerfile --platform "linux/$arch" --build-arg VERSION="$VERSION" \
              --tag "queuety-pool:$VERSION" --output "type=docker,dest=$image" .
            (cd dist && sha256sum "${image#dist/}" >>SHA256SUMS)
          done
      - name: Check that the image starts, and can fork PHP
        run: |
          docker load --input "dist/queuety-pool-$VERSION-image-amd64.tar"
          docker run --rm "queuety-pool:$VERSION" version | grep -F "$VERSION"
          docker run --rm --entrypoint php "queuety-pool:$VERSION" --ri pcntl

      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$VERSION" --verify-tag --title "$VERSION" --notes-file CHANGELOG.md dist/*
