import json
from pathlib import Path
from typing import Any

import click

from edge_vp.cli._startup import load_numba_without_blas
from edge_vp.errors import AudioError


@click.command("identify")
@click.option("-b", "--bundle", type=click.Path(path_type=Path), required=True, help="The bundle to use.")
@click.argument("audio", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON a file.")
@click.option("--all-scores", is_flag=True, help="Add everyone's score.")
def command(bundle: Path, audio: tuple[str, ...], as_json: bool, all_scores: bool) -> None:
    """Say who speaks in each AUDIO file."""
    load_numba_without_blas()
    from edge_vp import Recognizer

    recognizer = Recognizer.load(bundle)
    unreadable = False
    for file in audio:
        line: dict[str, Any] = {"file": file, "speaker": None, "score": 0.0, "reason": "unreadable"}
        scores: dict[str, float] = {}
        try:
            result = recognizer.identify_file(file, all_scores=all_scores)
            line.update(speaker=result.speaker, score=round(result.score, 4), reason=result.reason)
            scores = {name: round(score, 4) for name, score in result.scores.items()}
        except AudioError as error:
            click.echo(f"Error: {error}", err=True)
            unreadable = True
        if all_scores:
            line["scores"] = scores
        if as_json:
            click.echo(json.dumps(line))
        elif line["reason"] != "unreadable":
            click.echo(_as_text(line))
    raise SystemExit(int(unreadable))


def _as_text(line: dict[str, Any]) -> str:
    who = line["speaker"] or f"unknown ({line['reason']})"
    ranked = sorted(line.get("scores", {}).items(), key=lambda entry: -entry[1])
    head = f"{click.format_filename(line['file'])}: {who}, score {line['score']:.2f}"
    return "\n".join([head, *(f"{score:8.2f}  {name}" for name, score in ranked)])
