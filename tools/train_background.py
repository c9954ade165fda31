"""Retrain the shipped background models. Run from the checkout: python -m tools.train_background VOICES"""

from pathlib import Path

import click

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import audio_files, read_audio
from edge_vp.bundle.format import write
from edge_vp.cli._output import progress_bar
from edge_vp.features.spectrum import mel_power
from edge_vp.training.background import DATA, shipped_background, train_background
from edge_vp.training.cohort import StoredVoices
from edge_vp.training.profiles import PAPER_FRONT_END, default_front_end

CREDIT = (
    "Trained on LibriSpeech (Panayotov, Chen, Povey and Khudanpur, 2015; CC BY 4.0) "
    "and ESC-10 (Piczak, 2015; CC BY 3.0), both cut and altered."
)
COHORT_SAMPLES = 8 * SAMPLE_RATE


def heard_in_training(noise: Path) -> bool:
    """A fifth of the source recordings is kept from the encoder, to show how it does on sounds that are new to it."""
    return int(noise.stem.split("-")[1]) % 5 != 0


@click.command()
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--keep-encoder", is_flag=True, help="Reuse the shipped encoder, which needs no PyTorch.")
def main(corpus: Path, keep_encoder: bool) -> None:
    """CORPUS holds background/, with one recording a speaker, and noise/, with ESC-10 clips."""
    voices = [read_audio(file) for file in audio_files(corpus / "background")]
    noises = {file: read_audio(file) for file in audio_files(corpus / "noise")}
    encoder = shipped_background("default").front_end.encoder if keep_encoder else None
    if encoder is None:
        from tools.background.encoder import train_encoder

        encoder = train_encoder(voices, [samples for file, samples in noises.items() if heard_in_training(file)])
    for profile, front_end in ("paper", PAPER_FRONT_END), ("default", default_front_end(encoder)):
        model = train_background(profile, front_end, voices, CREDIT, noises=[*noises.values()], progress=progress_bar)
        cohort = StoredVoices.of([mel_power(voice[:COHORT_SAMPLES], front_end.spectrum) for voice in voices])
        for path, content in (DATA / f"{profile}.background", model), (DATA / f"{profile}.cohort", cohort):
            write(path, content)
            path.chmod(0o644)


if __name__ == "__main__":
    main()
