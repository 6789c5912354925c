#!/bin/sh
# Makes a virtual environment with a Python that Blender exists for: 3.11 or 3.13.
set -eu
target=$1

with_venv() {
    "$1" -c 'import ensurepip' 2>/dev/null || "$(dirname "$0")/apt-install.sh" python3-venv
    "$1" -m venv "$2"
}

for python in ${PYTHON:-python3 python3.13 python3.11}; do
    if "$python" -c 'import sys; sys.exit(sys.version_info[:2] not in ((3, 11), (3, 13)))' 2>/dev/null; then
        with_venv "$python" "$target"
        exit
    fi
done
echo "Neither Python 3.11 nor 3.13 is on the PATH: getting 3.13 through uv."
helper=$(mktemp -d)
trap 'rm -rf "$helper"' EXIT
with_venv python3 "$helper"
"$helper/bin/pip" install --quiet uv
"$helper/bin/uv" venv --python 3.13 --seed "$target"
