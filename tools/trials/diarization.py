"""Diarization of simulated meetings that chose no setting: python -m tools.trials.diarization CORPUS VOICES"""

from itertools import groupby
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

from edge_vp import diarize
from edge_vp.audio import SAMPLE_RATE
from edge_vp.diarization.scoring import score
from tools.benchmarks.common import table
from tools.training.corpus import Corpus
from tools.trials.meetings import material, stage_all


@click.command()
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("voices", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--network", help="A speaker network, by name or path.")
@click.option("--kind", "kinds", multiple=True, help="Only the meetings of this kind.")
def main(corpus: Path, voices: Path, network: str | None, kinds: tuple[str, ...]) -> None:
    rows = []
    for kind, meetings in groupby(stage_all(material(Corpus(corpus, voices), "report"), kinds), lambda one: one.kind):
        scores, surplus = [], []
        for _, samples, truth in meetings:
            with threadpool_limits(1):
                meeting = diarize(samples, SAMPLE_RATE, network=network)
            scores.append(score(meeting, truth))
            surplus.append(len(meeting.speakers) - len({turn.speaker for turn in truth}))
        der = np.average([one.der for one in scores], weights=[one.scored_s for one in scores])
        fewer, right, more = np.bincount(np.sign(surplus) + 1, minlength=3)
        rows.append([kind, len(scores), f"{der:.1%}", right, fewer, more])
    click.echo(table("Simulated meetings", ["kind", "meetings", "DER", "right count", "too few", "too many"], rows))


if __name__ == "__main__":
    main()
