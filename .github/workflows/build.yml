name: Test and build

on: [push, pull_request]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # A Linux bundle runs only where the C library is as new as its builder's.
        os: [ubuntu-24.04, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: sh .ci/system-packages
      - run: python -m pip install --editable ".[dev,bundle]"
      - run: python -m pytest -n auto
        env:
          QT_QPA_FONTDIR: ${{ runner.os == 'Windows' && 'C:/Windows/Fonts' || '' }}
      - run: pyinstaller --noconfirm sa-lab.spec
      - run: dist/sa-lab/sa-run notebook-sgd
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install -y xvfb xdotool openbox fonts-noto-cjk
          xvfb-run -s "-screen 0 1400x900x24" sh -c "openbox & python -m tests.check_bundle"
      # An archive keeps the links and permissions that an artifact would lose.
      - if: runner.os == 'Linux'
        run: tar -czf "SA-Lab-Linux-$RUNNER_ARCH.tar.gz" -C dist sa-lab
      - if: runner.os == 'Windows'
        run: python -m zipfile --create "SA-Lab-Windows-$RUNNER_ARCH.zip" dist/sa-lab
      - if: runner.os == 'macOS'
        run: |
          "dist/SA Lab.app/Contents/MacOS/sa-lab" --export figure.png
          ditto -c -k --keepParent "dist/SA Lab.app" "SA-Lab-macOS-$RUNNER_ARCH.zip"
      - uses: actions/upload-artifact@v7
        with:
          name: SA-Lab-${{ runner.os }}
          path: SA-Lab-${{ runner.os }}-*
          if-no-files-found: error

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --generate-notes
          gh release upload "$GITHUB_REF_NAME" SA-Lab-* --clobber
