#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the autograder's image.
set -euo pipefail
cd "$(dirname "$0")"
export DEBIAN_FRONTEND=noninteractive

apt-get update
apt-get install -y g++ python3-venv
python=python3
if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
  apt-get install -y python3.11-venv
  python=python3.11
fi
$python -m venv venv
venv/bin/pip install --no-cache-dir -r requirements.txt

# Builds the emulator's runtime now, and not once for each student.
GPULAB_CACHE=$PWD/cache venv/bin/python -m gpulab doctor
