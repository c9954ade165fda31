"""`edge-vp doctor`"""

import json
import textwrap
from typing import TYPE_CHECKING, Any

import click

from edge_vp.cli._options import bundle_option, config_option, device_option, json_option, voices_option

if TYPE_CHECKING:
    from edge_vp.doctor.finding import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}
_INDENT = 24


@click.command("doctor")
@config_option
@bundle_option
@voices_option
@device_option
@click.option("--source", metavar="NAME", help="The source to listen to.  [default: each microphone and stream]")
@click.option("--seconds", type=click.IntRange(1, 60), default=6, show_default=True, help="How long to listen.")
@json_option
def command(source: str | None, device: str | None, seconds: int, as_json: bool, **options: Any) -> None:
    """Check this device, and say how to fix what is wrong.

    The exit status is 1 if a check failed.
    """
    from edge_vp.doctor.examination import examine
    from edge_vp.enrollment.paths import Paths

    def prompt(text: str) -> None:
        click.echo(f"\n{text}\n", err=True)

    findings = []
    for finding in examine(Paths(**options), source, device, seconds, prompt):
        findings.append(finding)
        if not as_json:
            _show(finding)
    failed = any(finding.status == "failed" for finding in findings)
    if as_json:
        click.echo(json.dumps({"ok": not failed, "checks": [finding._asdict() for finding in findings]}, default=dict))
    raise SystemExit(int(failed))


def _show(finding: "Finding") -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console()
    lines = click.format_filename(finding.detail + (f"\nFix: {finding.fix}" if finding.fix else "")).split("\n")
    if console.is_terminal:
        lines = [part for line in lines for part in textwrap.wrap(line, max(console.width - _INDENT, 20))]
    head = Text.assemble((f"{finding.status:9}", _COLOURS[finding.status]), finding.check.ljust(_INDENT - 9))
    console.print(head + ("\n" + " " * _INDENT).join(lines), soft_wrap=True)
