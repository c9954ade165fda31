"""A doorbell: a real RTSP server that plays a recording to each client, in real time and behind a password."""

import subprocess
from pathlib import Path
from typing import Self

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from tests.support.alsa import ROOM_NOISE
from tests.support.broker import free_port, is_listening
from tests.support.speech import pause
from tests.support.waiting import wait_until

PASSWORD = "s3cr/t@h%41rse?#"
# The file's name, how it is encoded, and how it is sent.
CODECS = {
    "aac": ("sound.aac", [], "aacparse ! rtpmp4gpay"),
    "g711": ("sound.wav", ["-ar", "8000", "-c:a", "pcm_alaw"], "wavparse ! rtppcmapay max-ptime=40000000"),
}


def encode(samples: np.ndarray, path: Path, *options: str) -> Path:
    noisy = (samples + np.random.default_rng(0).normal(0, ROOM_NOISE, len(samples))).astype("<f4")
    command = ["ffmpeg", "-v", "error", "-y", "-f", "f32le", "-ar", str(SAMPLE_RATE), "-i", "-", *options, path]
    subprocess.run(command, input=noisy.tobytes(), check=True)
    return path


class Camera:
    def __init__(self, folder: Path, samples: np.ndarray, codec: str = "aac") -> None:
        name, options, sender = CODECS[codec]
        recording = encode(np.concatenate([pause(1), samples, pause(120)]), folder / name, *options)
        self.port = free_port()
        self._pipeline = f"filesrc location={recording} ! {sender}"
        (folder / "camera-password").write_text(PASSWORD + "\n")
        url = f"rtsp://admin@127.0.0.1:{self.port}/door"
        self.settings = {"url": url, "password_file": str(folder / "camera-password")}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        script = Path(__file__).with_name("rtsp_server.py")
        self.process = subprocess.Popen(["/usr/bin/python3", "-I", script, str(self.port), PASSWORD, self._pipeline])
        wait_until(lambda: is_listening(self.port), "Debian's GStreamer RTSP server to listen")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
