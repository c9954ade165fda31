"""`edge-vp run` as a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Self

import yaml

from tests.support.waiting import PATIENCE_S

EDGE_VP = [sys.executable, "-c", "from edge_vp.cli import main; main()"]
NODE = "door"


class Node:
    def __init__(self, folder: Path, environment: dict[str, str], **settings: Any) -> None:
        self.config = folder / "config.yaml"
        self.settings = {"node": NODE, "bundle": "home.evp", "audio": {"device": "testmic"}} | settings
        self.environment = os.environ | environment
        self._output, self._log = folder / "stdout", folder / "stderr"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self, *wrapper: str) -> None:
        self.config.write_text(yaml.safe_dump(self.settings))
        with self._output.open("a") as output, self._log.open("a") as log:
            command = [*wrapper, *EDGE_VP, "run", "-c", str(self.config)]
            self.process = subprocess.Popen(command, env=self.environment, stdout=output, stderr=log)

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def printed_events(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._output.read_text().split("\n")[:-1]]

    @property
    def capture_pids(self) -> list[int]:
        children = subprocess.run(["pgrep", "--parent", str(self.process.pid)], capture_output=True).stdout
        return [int(child) for child in children.split()]

    @property
    def open_files(self) -> int:
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))


def memory_mb(pid: int, kind: str = "Rss") -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{kind}:")) / 1024


def cpu_s(pid: int) -> float:
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
