"""Putting members together into a bundle, and taking one apart again."""

from collections.abc import Sequence

import msgspec
import numpy as np

from edge_vp.bundle.schema import Bundle, Rates
from edge_vp.errors import EnrollmentError
from edge_vp.models.channel import Gallery
from edge_vp.models.vptree import VpTree
from edge_vp.parallel import Progress, silently
from edge_vp.recognition.scoring import make_scorer
from edge_vp.recognition.summaries import Summariser
from edge_vp.training.calibration import calibrate
from edge_vp.training.enrollment import Member

MOST_PEOPLE = 20_000
_PEOPLE_WITH_TRIALS = 128
"""More would make bundles and daemons larger and the calibration no better."""


def assemble(
    summariser: Summariser,
    members: Sequence[Member],
    rates: Rates,
    strangers: Sequence[np.ndarray] = (),
    progress: Progress = silently,
) -> Bundle:
    """Everything shared is derived afresh from these members, so nothing of anyone else is left in it."""
    if not 1 <= len(members) <= MOST_PEOPLE:
        raise EnrollmentError(f"a bundle holds 1 to {MOST_PEOPLE} people, and this one would hold {len(members)}")
    members = sorted(members, key=lambda member: member.person.name)
    people = [member.person for member in members]
    people[_PEOPLE_WITH_TRIALS:] = [msgspec.structs.replace(p, trials=()) for p in people[_PEOPLE_WITH_TRIALS:]]
    galleries = tuple(Gallery.stack(view) for view in zip(*(member.rows for member in members), strict=True))
    owners = np.repeat(np.arange(len(people)), [len(person.codebook) for person in people])
    tree = VpTree.build(np.concatenate([person.codebook for person in people]), owners)
    scorer = make_scorer(summariser.background, people, galleries)
    calibration = calibrate(summariser, scorer, people, strangers, progress)
    return Bundle(summariser.background, tuple(people), galleries, tree, calibration, rates, tuple(strangers))


def members_of(bundle: Bundle) -> list[Member]:
    return [
        Member(person, tuple(gallery.row(index) for gallery in bundle.galleries))
        for index, person in enumerate(bundle.people)
    ]
