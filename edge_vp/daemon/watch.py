"""The live terminal view of `edge-vp run --watch`."""

import sys
import time
from collections import deque
from datetime import datetime
from heapq import nlargest

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from edge_vp.daemon.events import Message
from edge_vp.daemon.loop import Daemon

REFRESH_S = 0.1
_CANDIDATES = 5
_EVENTS = 8
_METER_RANGE_DB = 80
_BAR_WIDTH = 30


class WatchView:
    """Names and messages are wrapped in `Text`, so that brackets in them are not read as markup."""

    def __init__(self, daemon: Daemon) -> None:
        self.live = Live(console=Console(stderr=True), auto_refresh=False, redirect_stdout=sys.stdout.isatty())
        self._daemon = daemon
        self._events: deque[Message] = deque(maxlen=_EVENTS)
        self._drawn_at = 0.0
        self._shown = next(iter(daemon.sources), "")

    def step(self) -> list[Message]:
        """The daemon's step, with naps short enough for a lively meter."""
        events = self._daemon.step(REFRESH_S)
        self._events.extendleft(events)
        if events or time.monotonic() - self._drawn_at >= REFRESH_S:
            self._drawn_at = time.monotonic()
            self.live.update(self.render(), refresh=True)
        return events

    def render(self) -> RenderableType:
        return Group(
            Panel(self._input(), title=Text(self._daemon.config.node), title_align="left"),
            Panel(self._candidates(), title="Leading candidates", title_align="left"),
            Panel(self._recent(), title="Recent events", title_align="left", subtitle="Ctrl-C stops"),
        )

    def _input(self) -> Table:
        daemon, status = self._daemon, self._daemon.status()
        table = Table.grid(padding=(0, 2))
        for source in status["sources"]:
            name = source["name"]
            activity = "speech" if name in daemon.streams and daemon.streams[name].stream.speaking else "quiet"
            if name == daemon.verifier.listening_to:
                activity += ", verifying"
            table.add_row(Text(name), Text(source["problem"], "red") if source["problem"] else Text(activity, "green"))
            for label, level in (("level", source["level_db"]), ("noise", source["noise_floor_db"])):
                if level is not None:
                    table.add_row(f"  {label}", _bar(1 + level / _METER_RANGE_DB, "cyan"), f"{level:.0f} dBFS")
        for warning in (daemon.bundle.remedy, daemon.link and daemon.link.problem):
            if warning:
                table.add_row("warning", Text(warning, "yellow"))
        return table

    def _candidates(self) -> RenderableType:
        streams = self._daemon.streams
        self._shown = next((name for name, each in streams.items() if each.stream.speaking), self._shown)
        standing = streams[self._shown].standing() if self._shown in streams else None
        if not (standing and standing.scores):
            return Text("Say a sentence.", "dim")
        scores, threshold = standing.scores, standing.threshold
        leaders = nlargest(_CANDIDATES, scores.items(), key=lambda entry: entry[1])
        full = max(leaders[0][1], 1.5 * threshold, 1e-6)
        rows = [(Text(name), score, "green" if score >= threshold else "yellow") for name, score in leaders]
        table = Table.grid(padding=(0, 2))
        for name, score, colour in sorted([*rows, (Text("(threshold)", "dim"), threshold, "red")], key=lambda r: -r[1]):
            table.add_row(name, _bar(score / full, colour), f"{score:6.2f}")
        return table

    def _recent(self) -> RenderableType:
        table = Table.grid(padding=(0, 2))
        for event in self._events:
            who = (
                Text(event["speaker"], "green") if event["speaker"] else Text(f"unknown ({event['reason']})", "yellow")
            )
            table.add_row(
                f"{datetime.fromisoformat(event['time']).astimezone():%H:%M:%S}",
                Text(event["source"]),
                who,
                f"score {event['score']:.2f}",
                f"{event['speech_ms'] / 1000:.1f} s of speech",
                f"{event['latency_ms']:.1f} ms",
            )
        return table if self._events else Text("None yet.", "dim")


def _bar(share: float, colour: str) -> ProgressBar:
    return ProgressBar(1, min(max(share, 0), 1), _BAR_WIDTH, complete_style=colour, finished_style=colour)
