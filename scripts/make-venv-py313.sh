#!/bin/sh
# Makes a virtual environment with Python 3.13: the one on the PATH, or else conda-forge's, which is kept inside it.
set -eu
target=$(realpath -m "$1")

if python3.13 -c 'import ensurepip' 2>/dev/null; then
    python=python3.13
elif command -v micromamba >/dev/null; then
    rm -rf "$target/python" # An interrupted run may have left half of it.
    micromamba create --yes --quiet --prefix "$target/python" --override-channels --channel conda-forge python=3.13
    python=$target/python/bin/python3.13
else
    echo "This needs python3.13 with its venv module, or else micromamba, on the PATH." >&2
    exit 1
fi
"$python" -m venv "$target"
