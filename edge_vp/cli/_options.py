"""Options that several commands take. All but `json_option` are arguments of `Place`."""

from pathlib import Path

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
