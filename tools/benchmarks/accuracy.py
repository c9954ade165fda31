"""The door trial beside the peers, and hits by length of speech."""

from pathlib import Path

import numpy as np

from edge_vp import Recognizer
from edge_vp.evaluation.figures import equal_error_rate, hits_at
from edge_vp.models.channel import unit
from edge_vp.parallel import each
from tools.benchmarks.common import CONDITION_NAMES, CONDITIONS, attempts, indices, recordings, table
from tools.benchmarks.households import households
from tools.benchmarks.peers import Embed, Sherpa, enrolled, resemblyzer

SECONDS = (1, 2, 3, 6, 9)
_UNSCORED = -100.0


def score_matrix(recognizer: Recognizer, clips: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Everyone's scores, and who is named at the bundle's own threshold."""
    results = each(lambda clip: recognizer.identify(clip, 16000, all_scores=True), clips)
    scores = np.array([[result.scores.get(name, _UNSCORED) for name in recognizer.names] for result in results])
    return scores, indices([result.speaker or "" for result in results], recognizer.names)


def cell(scores: np.ndarray, truth: np.ndarray) -> str:
    return f"{100 * equal_error_rate(scores, truth):.1f} / {hits_at(scores, truth, 0.01):.1%}"


def peer_cells(embed: Embed, voices: Path) -> list[str]:
    people = {room: recordings(voices / room / "enroll") for room in ("clean", "hallway")}
    models = {room: enrolled(embed, people[room]) for room in people}
    heard = {room: unit(np.array([embed(clip) for clip in attempts(voices, room)[0]])) for room in people}
    truth = indices(attempts(voices, "clean")[1], list(people["clean"]))
    return [cell(heard[there] @ models[here].T, truth) for here, there in CONDITIONS]


def run(voices: Path, work: Path, network: Path) -> str:
    systems = {"paper profile": ("paper", None), "default": ("default", None), "with CAM++": ("default", network)}
    door, by_length = [], []
    for label, system in systems.items():
        door.append([f"edge-vp, {label}"])
        for name, (here, there) in zip(CONDITION_NAMES, CONDITIONS, strict=True):
            recognizer, cells = households(voices, *system).everyone(here), []
            for seconds in SECONDS if system[0] == "default" else (3,):
                clips, speakers = attempts(voices, there, seconds)
                (scores, named), truth = score_matrix(recognizer, clips), indices(speakers, recognizer.names)
                cells.append(f"{hits_at(scores, truth, 0.01):.0%} / {(named == truth)[truth >= 0].mean():.0%}")
                if seconds == 3:
                    door[-1].append(cell(scores, truth))
            if system[0] == "default":
                by_length.append([label, name, *cells])
    door.append(["Resemblyzer", *peer_cells(resemblyzer(), voices)])
    door.append(["sherpa-onnx with CAM++", *peer_cells(Sherpa(network), voices)])
    return table("EER in percent / hits at 1% false accepts", ["system", *CONDITION_NAMES], door) + table(
        "Hits at 1% false accepts / named at the calibrated threshold",
        ["system", "condition", *(f"{seconds} s" for seconds in SECONDS)],
        by_length,
    )
