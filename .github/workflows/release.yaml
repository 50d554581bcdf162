name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read
  packages: write

jobs:
  image:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        include:
          - {cuda: 12, suffix: ""}
          - {cuda: 13, suffix: -cuda13}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the package's version
        run: grep -Fx "__version__ = \"${GITHUB_REF_NAME#v}\"" exporter/gpuslice/__init__.py
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}
      - name: Build and push
        env:
          CUDA: ${{ matrix.cuda }}
          SUFFIX: ${{ matrix.suffix }}
        run: >-
          docker buildx build --push --file deploy/Dockerfile --platform linux/amd64,linux/arm64
          --build-arg "CUDA=$CUDA" --tag "ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}$SUFFIX" .
