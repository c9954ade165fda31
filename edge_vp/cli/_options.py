"""Options that several commands take. The configuration, bundle and voices are arguments of `Paths`."""

from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path, readable=False)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
config_option = click.option(
    "-c", "--config", "given_config", type=PATH, help="The configuration.  [default: config.yaml, or the service's]"
)
bundle_option = click.option(
    "-b", "--bundle", type=PATH, help="The bundle.  [default: the configured one, or home.evp]"
)
voices_option = click.option(
    "--voices", type=PATH, metavar="DIR", help="Where recordings are kept.  [default: voices, beside the bundle]"
)
device_option = click.option("--device", help="Part of the microphone's name.  [default: the configured one]")


def droppable(flag: str, metavar: str, text: str) -> Any:
    """A part of the recipe. Left out it is None, which keeps the bundle's; `none` gives False, which drops it."""
    return click.option(
        flag,
        type=click.Path(readable=False),
        metavar=f"{metavar}|none",
        callback=lambda _, __, value: False if value == "none" else value,
        help=text,
    )


network_option = droppable("--network", "campplus|MODEL.onnx", "A speaker network to put in the bundle.")
strangers_option = droppable("--strangers", "DIR", "People who are not enrolled, recorded on site.")
