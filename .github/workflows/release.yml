# Builds binaries and wheels, and attaches them to a draft release when a version tag is pushed.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Compare the tag with the version
        if: github.ref_type == 'tag'
        run: grep -F "version = \"${GITHUB_REF_NAME#v}\"" <(head -n 5 Cargo.toml)
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # On Linux this builds in a container with an old glibc, so the binary runs widely.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          rust-toolchain: stable
          args: --release --strip --out wheels
      - name: Install the wheel and run the example
        run: |
          python -m pip install --no-index --find-links wheels relycheck
          status=0
          relycheck check rules/shop.yaml --data fixtures/shop/broken || status=$?
          test "$status" -eq 1
      - name: Pack the wheel's binary
        run: |
          name="relycheck-$TARGET"
          mkdir -p dist "$name/completions"
          python -m zipfile -e wheels/*.whl unpacked
          install -m 755 unpacked/*.data/scripts/relycheck* "$name"
          cp LICENSE README.md "$name"
          for shell in bash zsh fish powershell; do
            relycheck completions "$shell" > "$name/completions/relycheck.$shell"
          done
          if [ "$RUNNER_OS" = Windows ]; then
            python -m zipfile -c "dist/$name.zip" "$name"
          else
            tar -czf "dist/$name.tar.gz" "$name"
          fi
          cp wheels/*.whl dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum relycheck-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes relycheck-* SHA256SUMS
