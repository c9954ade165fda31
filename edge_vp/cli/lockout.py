"""`edge-vp lockout`"""

from pathlib import Path

import click

from edge_vp.cli._options import config_option
from edge_vp.cli._output import print_table
from edge_vp.errors import ConfigError


@click.command("lockout")
@config_option
@click.option("--clear", is_flag=True, help="Forget every denial, and end any lockout.")
def command(given_config: Path | None, clear: bool) -> None:
    """Show or clear the denials that lock verify out.

    A running daemon picks up the change.
    """
    from edge_vp.daemon.verify.lockout import read_record
    from edge_vp.enrollment.paths import Paths

    if not (config := Paths(given_config).config):
        raise ConfigError("no configuration was found; give the daemon's with -c")
    path = config.state_file("lockout")
    if not path.exists():
        click.echo(f"No denials are recorded in {path.parent}.")
    elif clear:
        path.unlink()
        click.echo(f"Cleared the denials and lockouts of {config.node}.")
    else:
        record = read_record(path, config.verify)
        keys = sorted(record.denials.keys() | record.lockouts_s.keys())
        click.echo(f"{path} holds {sum(record.denials.values())} denials.")
        rows = [(key, str(record.denials.get(key, "")), "yes" if key in record.lockouts_s else "no") for key in keys]
        print_table(["requests", ">denials", "locked out"], rows)
