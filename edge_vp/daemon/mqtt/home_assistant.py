"""Home Assistant's device discovery message. No user text goes into a template."""

from collections.abc import Collection, Mapping
from importlib.metadata import version
from typing import Any

from edge_vp.config.settings import Config

_MEASUREMENT = {"state_class": "measurement"}
_COUNTER = {"state_class": "total_increasing"}
# Identifier: name, value in `status`, further options.
_SENSORS: dict[str, tuple[str, str, dict[str, str]]] = {
    "level": ("Level", "level_db", {"unit_of_measurement": "dBFS", **_MEASUREMENT}),
    "noise_floor": ("Noise floor", "noise_floor_db", {"unit_of_measurement": "dBFS", **_MEASUREMENT}),
    "latency": ("Latency p99", "latency_ms.p99", {"unit_of_measurement": "ms", **_MEASUREMENT}),
    "overruns": ("Latency overruns", "overruns", _COUNTER),
    "dropped_audio": ("Dropped audio", "dropped_audio_ms", {"unit_of_measurement": "ms", **_COUNTER}),
    "dropped_events": ("Dropped events", "dropped_events", _COUNTER),
    "lockout": ("Lockout", "verify.locked_for_s", {"unit_of_measurement": "s", "device_class": "duration"}),
    "bundle": ("Bundle", "bundle", {}),
}
_PERSON_SENSORS = {
    "time": ("last heard", {"device_class": "timestamp"}),
    "source": ("last heard at", {"icon": "mdi:microphone"}),
}


def discovery(
    config: Config, prefix: str, people: Mapping[str, str], gone: Collection[str]
) -> tuple[str, dict[str, Any]]:
    """The topic and payload that announce this node. `people` gives names by identifier; `gone` lists identifiers."""
    device_id = config.device_id
    available = {"availability_topic": config.topic("availability")}
    diagnostic = {"platform": "sensor", "entity_category": "diagnostic", "state_topic": config.topic("status")}
    components: dict[str, dict[str, Any]] = {
        "speaker": {
            "platform": "event",
            "name": "Speaker",
            "state_topic": config.topic("event"),
            "event_types": ["identified", "unknown"],
            **available,
        },
        # Fed by the event itself, so that it is never a step behind it.
        "last_speaker": {
            "platform": "sensor",
            "name": "Last speaker",
            "icon": "mdi:account-voice",
            "state_topic": config.topic("event"),
            "value_template": "{{ value_json.speaker }}",
            "json_attributes_topic": config.topic("event"),
            **available,
        },
        # Has no availability, because it matters most while the node is offline. A state holds 255 characters.
        "problem": {
            "name": "Problem",
            "value_template": "{{ (value_json.problem or value_json.warning or 'OK')[:255] }}",
            **diagnostic,
        },
    }
    for key, (name, field, options) in _SENSORS.items():
        template = f"{{{{ value_json.{field} }}}}"
        components[key] = {"name": name, "value_template": template, **diagnostic, **available, **options}
    for identifier, name in people.items():
        state = {"platform": "sensor", "state_topic": config.topic(f"person/{identifier}")}
        for field, (label, options) in _PERSON_SENSORS.items():
            template = f"{{{{ value_json.{field} }}}}"
            components[f"{identifier}_{field}"] = {
                "name": f"{name} {label}",
                "value_template": template,
                **state,
                **options,
            }
    for key, options in components.items():
        options["unique_id"] = f"{device_id}-{key}"
    # A component with nothing but its platform tells Home Assistant to delete the entity.
    components |= {f"{identifier}_{field}": {"platform": "sensor"} for identifier in gone for field in _PERSON_SENSORS}
    software = {"sw_version": version("edge-vp")}
    return f"{prefix}/device/{device_id}/config", {
        "device": {"identifiers": [device_id], "name": config.node, "model": "edge-vp", **software},
        "origin": {"name": "edge-vp", **software},
        "components": components,
    }
