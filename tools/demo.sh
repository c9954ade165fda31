#!/bin/sh
# Sets up the checkout and runs the demo.
set -eu
cd "$(dirname "$0")/.."
tools/setup.sh
exec .venv/bin/edge-vp demo "$@"
