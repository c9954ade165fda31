"""Deciding from 100 to 10,000 people. The voices are simulated: real ones at other speeds."""

from pathlib import Path

import numpy as np

from edge_vp import Recognizer
from edge_vp.bundle.format import write
from edge_vp.bundle.schema import Person, Rates
from edge_vp.errors import EnrollmentError
from edge_vp.parallel import each
from edge_vp.recognition.scoring import make_embedder
from edge_vp.recognition.shortlist import Effort
from edge_vp.training import augmentation
from edge_vp.training.background import shipped_background
from edge_vp.training.household import assemble
from edge_vp.training.speaker import enroll
from tools.benchmarks.common import attempts, cpu_ms, recordings, table


def run(voices: Path, work: Path, network: Path) -> str:
    background = shipped_background("default")
    embedder = make_embedder(background, None)
    real = recordings(voices / "clean/enroll")
    others = [own[0][: 9 * 16000] for own in recordings(voices / "background").values() if len(own[0]) > 9 * 16000]

    def simulated(index: int) -> Person | None:
        rng = np.random.default_rng(index)
        voice = augmentation.at_speed(others[index % len(others)], rng.uniform(0.8, 1.12))
        colour = augmentation.equaliser_db(rng, np.linspace(0, 8000, 257), 2)
        heard = augmentation.convolve(voice, augmentation.reverberation(rng, 0.1, 30), colour)
        try:
            return enroll(background, embedder, f"simulated {index}", [heard])
        except EnrollmentError:
            return None

    members = each(lambda name: enroll(background, embedder, name, real[name]), list(real))
    members += filter(None, each(simulated, range(11_000)))
    visits = [(clip, name) for clip, name in zip(*attempts(voices, "clean"), strict=True) if name in real]
    recognizers, megabytes = {}, {}
    for count in (100, 1000, 10_000):
        write(work / "many.evp", assemble(background, members[:count], Rates()))
        recognizers[count], megabytes[count] = (
            Recognizer.load(work / "many.evp"),
            (work / "many.evp").stat().st_size / 1e6,
        )
    ms = cpu_ms({n: lambda visit, r=r: r.identify(visit[0], 16000) for n, r in recognizers.items()}, visits)
    rows = []
    for count, recognizer in recognizers.items():
        scored = recognizer.scorer.effort.people
        recall = np.mean([name in recognizer.identify(clip, 16000).scores for clip, name in visits])
        fitted: Effort = recognizer.fit_budget(50)
        cells = f"{megabytes[count]:.0f}", scored, f"{recall:.1%}", f"{ms[count]:.2f}"
        rows.append([f"{len(recognizer.names):,}", *cells, f"{fitted.people:,} in {fitted.worst_ms:.1f} ms"])
    header = ["people", "bundle MB", "scored", "shortlist recall", "ms an attempt", "scored under a 50 ms budget"]
    return table("26 real people among simulated ones", header, rows)
