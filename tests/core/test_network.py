"""Downloading a network by name, from a hub that the test serves on loopback, and keeping the runtime quiet."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from edge_vp import Recognizer
from edge_vp.demo import CLIPS
from edge_vp.embedding.download import PUBLISHED
from tests.support.network import write_network

CAMPPLUS = PUBLISHED["campplus"]
# The served file is a stand-in, so its checksum takes the place of the published one.
PROGRAM = """
import sys
from edge_vp.cli import main
from edge_vp.embedding.download import PUBLISHED
PUBLISHED["campplus"] = PUBLISHED["campplus"]._replace(sha256=sys.argv.pop(1))
main()
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.command, self.path, dict(self.headers)))
        found = self.path == f"/{CAMPPLUS.repository}/resolve/{CAMPPLUS.revision}/{CAMPPLUS.file}"
        self.send_response(self.server.status if found else 404)
        self.send_header("X-Repo-Commit", CAMPPLUS.revision)
        self.send_header("ETag", '"stand-in"')
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.content, server.status, server.requests = write_network(tmp_path / "net.onnx").read_bytes(), 200, []
    digest = hashlib.sha256(server.content).hexdigest()
    environment = {name: value for name, value in os.environ.items() if "PROXY" not in name.upper()}
    environment |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path / "cache"),
        "HF_TOKEN": "secret",
    }

    def build():
        arguments = [digest, "build", CLIPS / "voices", "-o", tmp_path / "home.evp", "--network", "campplus"]
        return subprocess.run(
            [sys.executable, "-c", PROGRAM, *arguments], env=environment, capture_output=True, text=True
        )

    server.build = build
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_network_is_downloaded_once_and_without_credentials(hub, tmp_path):
    assert hub.build().returncode == 0
    assert Recognizer.load(tmp_path / "home.evp").has_network
    assert [path for method, path, _ in hub.requests if method == "GET" and CAMPPLUS.file in path] == [
        hub.requests[-1][1]
    ]
    assert "secret" not in str(hub.requests)
    hub.requests.clear()
    (tmp_path / "home.evp").unlink()
    assert (hub.build().returncode, hub.requests) == (0, [])


def test_a_wrong_download_is_refused_and_not_kept(hub, tmp_path):
    good, hub.content = hub.content, hub.content[::-1]
    assert "wrong checksum" in hub.build().stderr
    assert not (tmp_path / "home.evp").exists()
    hub.content = good
    assert hub.build().returncode == 0


@pytest.mark.parametrize("trouble", ["offline", 403, 404])
def test_a_failed_download_names_the_way_around_it(hub, trouble):
    if trouble == "offline":
        hub.shutdown()
        hub.server_close()
    else:
        hub.status = trouble
    done = hub.build()
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert f"{CAMPPLUS.file} elsewhere and give its path to --network" in done.stderr.splitlines()[-1]


def test_telemetry_is_off_before_the_runtime_is_imported(tmp_path):
    program = """
import os, sys
from edge_vp.embedding.network import Network
seen = []
def note(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        seen.append(os.getenv("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(note)
Network(open(sys.argv[1], "rb").read())
print(seen)
"""
    (home := tmp_path / "home").mkdir()
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0", "HOME": str(home), "XDG_CACHE_HOME": str(home)}
    command = [sys.executable, "-c", program, write_network(tmp_path / "net.onnx")]
    assert subprocess.check_output(command, env=environment, text=True).strip() == "['1']"
    assert list(home.rglob("*")) == []
