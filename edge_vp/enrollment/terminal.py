"""Recording at the terminal: the sentence, the meters and the test attempt."""

from collections.abc import Generator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.status import Status
from rich.table import Table
from rich.text import Text

from edge_vp.audio.live import Block
from edge_vp.config.settings import Config
from edge_vp.config.sources import is_satellite, listen
from edge_vp.enrollment.session import RecordingSession
from edge_vp.recognition.recognizer import Recognizer
from edge_vp.recognition.result import Result

TEST_PATIENCE_S = 15
_METER_RANGE_DB = 70
_BAR_WIDTH = 36
_PANEL_WIDTH = 80


def waiting(message: str) -> Status:
    return Console(stderr=True).status(message)


class Source(NamedTuple):
    """A microphone, a stream or the satellites."""

    config: Config | None
    name: str | None
    device: str | None

    @property
    def needs_wake_word(self) -> bool:
        return not self.device and is_satellite(self.config, self.name)

    def open(self) -> closing[Generator[Block, None, None]]:
        return closing(listen(*self))


def record(session: RecordingSession, source: Source) -> np.ndarray:
    console = Console(stderr=True)
    # A pipe or a screen reader gets a line whenever there is something new. So does a satellite, which sends no level.
    meters = console.is_interactive and not source.needs_wake_word
    ask, said = "Say the wake word, then" if source.needs_wake_word else "Read aloud", {"sentence": "", "advice": ""}

    def print_news() -> None:
        now = {"advice": session.advice, "sentence": f"{ask}: {session.sentence}"}
        for line in (line for kind, line in now.items() if line and line != said[kind]):
            console.print(Text(f"{_share(session):4.0%}  {line}"), soft_wrap=True)
        said.update(now)

    with source.open() as blocks, _live(console) as live:
        if source.needs_wake_word:
            print_news()
        for block in blocks:
            session.hear(block)
            if session.over:
                break
            if meters:
                live.update(_reading_view(session))
            elif block.last or not source.needs_wake_word:
                if block.last:
                    said["sentence"] = ""
                print_news()
    return session.recording()


def try_out(recognizer: Recognizer, source: Source) -> Result | None:
    """The first decision, made as the daemon makes it. None if nobody speaks."""
    console, stream, heard_s = Console(stderr=True), recognizer.stream(), 0.0
    ask = partial(console.print, style="bold", highlight=False)
    with source.open() as blocks, _live(console) as live:
        if source.needs_wake_word:
            ask("Now a test: say the wake word, then a sentence of your own. Ctrl-C skips it.")
        for block in blocks:
            if not heard_s and not source.needs_wake_word:
                ask("Now a test: say a sentence of your own. Ctrl-C skips it.")
            heard_s += block.seconds
            ended = block.last or heard_s >= TEST_PATIENCE_S
            results = stream.push(block.samples) + (stream.flush() if ended else [])
            if results or ended:
                return next(iter(results), None)
            if console.is_interactive:
                live.update(_meters(stream.level_db, stream.speaking))
    return None


def _live(console: Console) -> Live:
    return Live(console=console, refresh_per_second=12, transient=True, redirect_stdout=False)


def _share(session: RecordingSession) -> float:
    """Only the pause after the last sentence completes it."""
    return min(session.speech_s / session.target_s, 0.99)


def _reading_view(session: RecordingSession) -> RenderableType:
    meters = _meters(session.level_db, session.speaking)
    meters.add_row("done", _bar(_share(session), "cyan"), f"{_share(session):4.0%}  {session.speech_s:.0f} s of speech")
    body = Group(
        Text("Stand where you will be heard, and read in your everyday voice:", "dim"),
        Padding(Text(session.sentence, "bold"), (1, 2)),
        meters,
        Padding(Text(session.advice, "yellow"), (1, 0, 0, 0)),
    )
    title = Text(f"Enrolling {session.name}")
    return Panel(body, title=title, title_align="left", subtitle="Ctrl-C cancels", width=_PANEL_WIDTH)


def _meters(level_db: float, speaking: bool) -> Table:
    table = Table.grid(padding=(0, 2))
    bar = _bar(1 + level_db / _METER_RANGE_DB, "green" if speaking else "grey50")
    table.add_row("level", bar, f"{max(level_db, -99):4.0f} dBFS  {'speech' if speaking else 'quiet '}")
    return table


def _bar(share: float, colour: str) -> ProgressBar:
    return ProgressBar(1, min(max(share, 0), 1), _BAR_WIDTH, complete_style=colour, finished_style=colour)
