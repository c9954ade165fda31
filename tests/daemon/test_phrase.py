"""The spoken challenge, from the door controller through a real daemon. Flite's voice `rms` is the member."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from edge_vp import build
from edge_vp.audio.files import read_audio
from edge_vp.demo import CLIPS
from tests.support.camera import Camera
from tests.support.site import running_site
from tests.support.speech import pause
from tools import door_controller

pytestmark = pytest.mark.skipif(not shutil.which("flite"), reason="needs Debian's flite")


def digits(text: str, file: Path) -> np.ndarray:
    subprocess.run(["flite", "-voice", "rms", "-t", " ".join(text), "-o", file], check=True)
    return read_audio(file)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    voices = tmp_path_factory.mktemp("voices")
    for person in ("strangers/rms", "voices/john"):
        shutil.copytree(CLIPS / person, voices / Path(person).name)
    digits("0123456789", voices / "rms/digits.wav")
    build(voices, voices / "home.evp", verify_false_accept_rate=0.01)  # these tests are not about accuracy
    return voices / "home.evp"


def test_the_door_opens_only_for_the_digits_that_it_asked_for(tmp_path, bundle):
    def ask(option: str) -> subprocess.Popen[str]:
        options = [f"--port={site.broker.port}", f"--key-file={tmp_path}/key", "--timeout=30", option]
        command, since = [sys.executable, door_controller.__file__, "door", *options], time.monotonic()
        controller = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        site.wait_until_listening(since)
        return controller

    with running_site(tmp_path, bundle) as site:
        controller = ask("--phrase=80653")
        site.microphone.say(digits("80653", tmp_path / "said.wav"))
        assert (controller.communicate()[0], controller.returncode) == ("open for rms\n", 0)

        controller = ask("--challenge")
        word, *asked = controller.stdout.readline().split()
        site.microphone.say(digits("".join(str(9 - int(digit)) for digit in asked), tmp_path / "said.wav"))
        assert (word, len(asked), controller.stdout.read(), controller.wait()) == (
            "say",
            5,
            "stay shut: wrong_phrase\n",
            1,
        )
        assert site.observer.on("response/verify")[-1].json["phrase"] == "".join(asked)


def test_a_doorbell_serves_verify_with_a_phrase(tmp_path, bundle):
    spoken = np.concatenate([pause(5), digits("47192", tmp_path / "said.wav")])
    with Camera(tmp_path, spoken) as camera, running_site(tmp_path, bundle, audio=camera.settings) as site:
        response = site.response(site.request(phrase="47192", timeout_s=25))
    assert (response["speaker"], response["phrase"], response["source"]) == ("rms", "47192", "door")
