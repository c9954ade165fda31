"""What a bundle holds, as plain data."""

from typing import Any

from edge_vp.bundle.format import stored_version
from edge_vp.enrollment.household import Household
from edge_vp.recognition.recognizer import Recognizer
from edge_vp.training.checks import similarities, weakness


def overview(household: Household) -> dict[str, Any]:
    recognizer = Recognizer.load(household.bundle)
    bundle = recognizer.bundle
    closest = {alike.name: alike for alike in similarities(recognizer.scorer)}
    people = [
        {
            "name": person.name,
            "speech_s": person.speech_s,
            "closest": (alike := closest.get(person.name)) and alike.other,
            "closest_score": alike and round(alike.score, 4),
            "confusable": bool(alike and alike.confusable),
            "weakness": weakness(bundle, person),
        }
        for person in bundle.people
    ]
    return {
        "bundle": str(household.bundle),
        "id": recognizer.bundle_id,
        "bytes": household.bundle.stat().st_size,
        "format_version": stored_version(household.bundle),
        "profile": bundle.background.profile,
        "network": recognizer.has_network,
        "credit": bundle.background.credit,
        "false_accept_rates": {"event": bundle.rates.event, "verify": bundle.rates.verify},
        "threshold": round(bundle.background.rule.threshold(bundle.rates.event, len(people)), 4) if people else None,
        "stranger_attempts": len(bundle.strangers),
        "strangers_folder": bundle.sources.strangers,
        "background_folder": bundle.sources.background,
        "people": people,
        "warnings": [note for note in (recognizer.cannot_grant, *(p["weakness"] for p in people)) if note]
        + household.unenrolled(bundle),
    }
