#!/bin/sh
# Runs each program here on an H100 or H200. Each writes the .txt file that the emulator is held to.
set -e
cd "$(dirname "$0")"
programs=$(mktemp -d)
trap 'rm -r "$programs"' EXIT
ls -- *.cu | xargs -P 0 -I {} sh -c 'nvcc -std=c++17 -gencode=arch=compute_90a,code=sm_90a "$1" -o "$2/$1.out" && "$2/$1.out"' sh {} "$programs"
nvidia-smi --query-gpu=name --format=csv,noheader
