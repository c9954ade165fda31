#!/bin/sh
# Sets up the checkout and runs every check. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
tools/setup.sh test gcc python3-dev portaudio19-dev libasound2-plugins mosquitto pulseaudio systemd openssl procps ffmpeg \
    flite iproute2 python3-gi gir1.2-gst-rtsp-server-1.0 gstreamer1.0-plugins-good
PATH="$PWD/.venv/bin:$PATH:/usr/sbin"
ruff check .
ruff format --check .
mypy
OPENBLAS_NUM_THREADS=1 exec pytest -q "$@"
