#!/bin/sh
# Installs the libraries that Blender needs to load, and to draw without a screen.
set -eu
here=$(dirname "$0")
if command -v apt-get >/dev/null; then
    # shellcheck disable=SC2046
    "$here/apt-install.sh" $(cat "$here/../assets/debian-packages.txt")
else
    echo "Not Debian or Ubuntu. If Blender does not start, install the equivalents of assets/debian-packages.txt."
fi
