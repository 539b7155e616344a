# CONTRIBUTING.md says which variables and secrets this needs.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  test:
    permissions:
      contents: read
    uses: ./.github/workflows/test.yml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    environment: release
    permissions:
      contents: read
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - id: check
        name: Check the registry and the version
        run: |
          : "${REGISTRY:?set the repository variable REGISTRY to HOST/PATH}"
          version=${GITHUB_REF_NAME#v}
          declares() { grep -qxF "$2" "$1" || { echo "$1 lacks the line: $2" >&2; exit 1; }; }
          declares pyproject.toml "version = \"$version\""
          declares charts/proofplane/Chart.yaml "version: $version"
          declares charts/proofplane/Chart.yaml "appVersion: $version"
          declares CHANGELOG.md "## $version"
          test -f "tests/fixtures/$version/key.pub" || { echo "run make fixtures for $version" >&2; exit 1; }
          echo "VERSION=$version" >>"$GITHUB_ENV"
      - run: make setup
      - name: Build the images
        run: |
          for name in operator python vm vm-systemd; do
            docker build --file "sandboxes/images/$name/Containerfile" --tag "$REGISTRY/$name:$VERSION" .
          done
          docker run --rm --network=none "$REGISTRY/operator:$VERSION" python3 -c 'import proofplane.app.main'
      - name: Log in
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
      - name: Push the images
        run: |
          for name in operator python vm vm-systemd; do
            docker push "$REGISTRY/$name:$VERSION"
          done
          pushed=$(docker inspect --format '{{index .RepoDigests 0}}' "$REGISTRY/operator:$VERSION")
          echo "DIGEST=${pushed#*@}" >>"$GITHUB_ENV"
      - id: package
        name: Build the wheel, and the chart with that very image
        run: |
          .venv/bin/uv build --no-build-isolation --python .venv/bin/python --out-dir "$RUNNER_TEMP/dist"
          cat crds/*.yaml >"$RUNNER_TEMP/dist/crds.yaml"
          cp -r charts/proofplane "$RUNNER_TEMP/chart"
          cd "$RUNNER_TEMP"
          sed -i -e "s|^  repository: .*|  repository: $REGISTRY/operator|" -e "s|^  digest: \"\"|  digest: $DIGEST|" chart/values.yaml
          helm package chart --destination dist
      - name: Push the chart
        run: helm push "$RUNNER_TEMP/dist/proofplane-$VERSION.tgz" "oci://$REGISTRY/charts"
      - uses: actions/upload-artifact@v6
        with:
          name: dist
          path: ${{ runner.temp }}/dist
          if-no-files-found: error

  # The only job that can write to the repository runs none of its code.
  announce:
    needs: publish
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: dist
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
