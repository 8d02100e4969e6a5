#!/bin/sh
# Installs the package from git, and as a repaired wheel made from the sdist, and uses each from outside the checkout.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

# With the dev preset's compiler and flags, and a build folder beside its own, ccache already holds the library.
export CC=cc CXX=c++ SKBUILD_BUILD_DIR=build/wheel SKBUILD_CMAKE_BUILD_TYPE=Dev
export SKBUILD_CMAKE_ARGS="--preset=dev;-DPROA_TESTS=OFF;-DPROA_BENCH=OFF;-DPROA_DAMAGE=OFF"

use() {
  python3 -m venv --clear venv
  venv/bin/pip install --quiet "$1"
  venv/bin/proa run "$root/demo/digits.onnx" -i "$root/demo/seven.png" --top 1 --labels "$root/demo/labels.txt" |
    grep ' seven '
  venv/bin/python - "$root/demo/digits.onnx" <<'PYTHON'
import sys
from importlib.resources import files

import numpy as np
import proa

outputs = proa.load(sys.argv[1]).run({"image": np.ones((1, 1, 8, 8), np.float32)})
assert abs(outputs["probabilities"].sum() - 1) < 1e-5
assert files(proa).joinpath("_native.pyi").is_file() and files(proa).joinpath("py.typed").is_file()
PYTHON
}

make -C "$root" wheel DIST="$scratch/dist"
use "$(ls dist/*manylinux*.whl)"
# Only what every Linux has may come from outside the wheel.
package=$(echo venv/lib/*/site-packages/proa)
if ldd "$package/bin/proa" "$package"/_native*.so | grep '=>' | grep -v "$scratch" |
  grep -Ev 'lib(c|m|z|gcc_s|stdc\+\+)\.so'; then
  echo "The wheel needs the libraries above." >&2
  exit 1
fi
echo "The wheel works."

use "git+file://$root"
echo "Installing from git works."
