name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  real-node:
    strategy:
      matrix:
        target: [test-node, test-image]
    runs-on: ubuntu-24.04
    container:
      image: python:3.11-bookworm
      options: --privileged # buildah mounts
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # test-image upgrades from the last release
      - uses: ./.github/actions/tools
      - run: make ${{ matrix.target }}

  publish:
    needs: [ci, real-node]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3

      - name: Check the tag, and name what is published
        run: |
          : "${REGISTRY:?set the variable REGISTRY, as CONTRIBUTING.md says}"
          version=$(helm show chart deploy/chart | yq .version)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "the tag is $GITHUB_REF_NAME, but deploy/chart/Chart.yaml says $version" >&2
            exit 1
          fi
          echo "VERSION=$version" >> "$GITHUB_ENV"
          echo "IMAGE=$REGISTRY/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"

      - name: Build the wheel, and a chart that names the published image
        run: |
          pipx run build --wheel
          yq --inplace '.image.repository = strenv(IMAGE)' deploy/chart/values.yaml
          helm package deploy/chart --destination dist

      - name: Publish the image and the chart
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$IMAGE:$VERSION" --push \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          helm push "dist/why-pending-$VERSION.tgz" "oci://$IMAGE/charts"

      - name: Publish the release, with its part of the changelog
        run: |
          awk -v heading="## $VERSION" '/^## / { inside = ($0 == heading); next } inside' CHANGELOG.md > notes.md
          sed --in-place "s#](docs/#]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/#g" notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md dist/*
