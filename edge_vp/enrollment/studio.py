"""Recording at the terminal: the sentence, the meters and the test attempt."""

from contextlib import closing

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.status import Status
from rich.table import Table
from rich.text import Text

from edge_vp.audio.microphone import MicrophoneSettings
from edge_vp.enrollment.listening import listen
from edge_vp.enrollment.sitting import Sitting
from edge_vp.recognition.recognizer import Recognizer
from edge_vp.recognition.result import Result

TEST_PATIENCE_S = 15
_METER_RANGE_DB = 70
_BAR_WIDTH = 36
_PANEL_WIDTH = 80


def waiting(message: str) -> Status:
    return Console(stderr=True).status(message)


def record(sitting: Sitting, settings: MicrophoneSettings) -> np.ndarray:
    console = Console(stderr=True)
    said = {"sentence": "", "advice": ""}
    with closing(listen(settings)) as blocks, _live(console) as live:
        for block in blocks:
            sitting.hear(block)
            if sitting.over:
                break
            if console.is_interactive:
                live.update(_reading_view(sitting))
                continue
            # A pipe or a screen reader gets a line whenever there is something new.
            now = {"advice": sitting.advice, "sentence": f"Read aloud: {sitting.sentence}"}
            for line in (line for kind, line in now.items() if line and line != said[kind]):
                console.print(Text(f"{_share(sitting):4.0%}  {line}"), soft_wrap=True)
            said = now
    return sitting.recording()


def try_out(recognizer: Recognizer, settings: MicrophoneSettings) -> Result | None:
    """The first decision, made as the daemon makes it. None if nobody speaks."""
    console, stream, heard_s = Console(stderr=True), recognizer.stream(), 0.0
    with closing(listen(settings)) as blocks, _live(console) as live:
        for block in blocks:
            if not heard_s:
                console.print("Now a test: say a sentence of your own. Ctrl-C skips it.", style="bold", highlight=False)
            heard_s += block.seconds
            results = stream.push(block.samples) if heard_s < TEST_PATIENCE_S else stream.flush()
            if results or heard_s >= TEST_PATIENCE_S:
                return next(iter(results), None)
            if console.is_interactive:
                live.update(_meters(stream.level_db, stream.speaking))
    return None


def _live(console: Console) -> Live:
    return Live(console=console, refresh_per_second=12, transient=True, redirect_stdout=False)


def _share(sitting: Sitting) -> float:
    """Only the pause after the last sentence completes it."""
    return min(sitting.speech_s / sitting.target_s, 0.99)


def _reading_view(sitting: Sitting) -> RenderableType:
    meters = _meters(sitting.level_db, sitting.speaking)
    meters.add_row("done", _bar(_share(sitting), "cyan"), f"{_share(sitting):4.0%}  {sitting.speech_s:.0f} s of speech")
    body = Group(
        Text("Stand where you will be heard, and read in your everyday voice:", "dim"),
        Padding(Text(sitting.sentence, "bold"), (1, 2)),
        meters,
        Padding(Text(sitting.advice, "yellow"), (1, 0, 0, 0)),
    )
    title = Text(f"Enrolling {sitting.name}")
    return Panel(body, title=title, title_align="left", subtitle="Ctrl-C cancels", width=_PANEL_WIDTH)


def _meters(level_db: float, speaking: bool) -> Table:
    table = Table.grid(padding=(0, 2))
    bar = _bar(1 + level_db / _METER_RANGE_DB, "green" if speaking else "grey50")
    table.add_row("level", bar, f"{max(level_db, -99):4.0f} dBFS  {'speech' if speaking else 'quiet '}")
    return table


def _bar(share: float, colour: str) -> ProgressBar:
    return ProgressBar(1, min(max(share, 0), 1), _BAR_WIDTH, complete_style=colour, finished_style=colour)
