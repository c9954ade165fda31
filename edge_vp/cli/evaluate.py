"""`edge-vp evaluate`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_vp.cli._files import check_outputs, picture_format, write_output
from edge_vp.cli._options import PATH, bundle_option, config_option, json_option, voices_option
from edge_vp.cli._output import print_table, progress_bar
from edge_vp.errors import EdgeVpError

if TYPE_CHECKING:
    from edge_vp.evaluation.report import Report, Share

_MOST_CONFUSIONS = 20


@click.command("evaluate")
@click.argument("members", type=PATH)
@click.option("--strangers", type=PATH, metavar="DIR", help="Attempts by people who are not enrolled.")
@config_option
@bundle_option
@voices_option
@click.option("--plot", type=PATH, metavar="OUT.png", help="Draw the DET curve and the scores, as PNG, SVG or PDF.")
@json_option
def command(members: Path, strangers: Path | None, plot: Path | None, as_json: bool, **options: Any) -> None:
    """Measure a bundle on your own recordings.

    MEMBERS has a folder for each person, and each file is one attempt. Use other recordings than those enrolled.
    """
    import msgspec

    from edge_vp import Recognizer
    from edge_vp.enrollment.paths import Paths
    from edge_vp.enrollment.store import VoiceStore
    from edge_vp.evaluation.advice import advise
    from edge_vp.evaluation.attempts import enrolled_among, labelled_files, try_all
    from edge_vp.evaluation.report import score_matrix, summarise

    paths = Paths(**options)
    if plot:  # a bad name or a missing extra is found before the long work
        image_format = picture_format(plot)
        check_outputs([plot], [paths.bundle_file])
        from edge_vp.evaluation.plots import draw

    recognizer = Recognizer.load(paths.bundle_file)
    names, rates = recognizer.names, recognizer.bundle.rates
    files = labelled_files(names, members, strangers)
    outcomes = try_all(recognizer, files, progress_bar)
    report = summarise(names, rates, outcomes)
    if reused := enrolled_among(files, VoiceStore(paths.voices_folder)):
        report.advice.append(f"{reused} of the attempts are enrolled recordings, so hits are too high. Use new ones.")
    report.advice += advise(report, recognizer)
    if as_json:
        click.echo(json.dumps({"bundle": str(paths.bundle_file), **msgspec.to_builtins(report)}))
    else:
        _print(report)
    if plot:
        if not (matrix := score_matrix(names, outcomes)):
            raise EdgeVpError(f"{plot}: there is nothing to draw; give usable attempts by members and by --strangers")
        thresholds = {
            kind: recognizer.bundle.background.rule.threshold(rate, len(names))
            for kind, rate in msgspec.structs.asdict(rates).items()
        }
        write_output(plot, draw(*matrix, thresholds, image_format))


def _print(report: "Report") -> None:
    kinds = (report.event, report.verify)
    click.echo("Each file is one attempt. In brackets: the 95% interval, were the attempts independent.")
    print_table(
        ["", "events", "verify, without a claim"],
        [
            ["members named", *(_share(kind.hits) for kind in kinds)],
            ["members misnamed", *(_share(kind.wrong_names) for kind in kinds)],
            ["strangers admitted", *(_share(kind.false_accepts) for kind in kinds)],
            ["  allowed", *(f"{100 * kind.allowed_false_accepts:g}%" for kind in kinds)],
        ],
    )
    if report.equal_error_rate is not None:
        click.echo(f"\nEqual error rate over attempt-member pairs: {report.equal_error_rate:.1%}")
    if report.misses:
        click.echo("Members missed: " + ", ".join(f"{count} {reason}" for reason, count in report.misses.items()))
    worst_first = sorted(report.people.items(), key=lambda entry: entry[1].rate)
    print_table(
        ["member", "named in events", "named by verify"],
        ([name, _share(hits), _share(report.people_verified[name])] for name, hits in worst_first),
    )
    print_table(
        [">strangers admitted", "members named, were the threshold set on these files"],
        ([f"{100 * row.false_accepts:g}%", _share(row.hits)] for row in report.hits_by_false_accepts),
    )
    print_table(
        ["speaker", "passed as", ">times", "such as"],
        (
            [one.truth or "(a stranger)", one.named, str(len(one.files)), click.format_filename(one.files[0])]
            for one in report.confusions[:_MOST_CONFUSIONS]
        ),
    )
    if len(report.confusions) > _MOST_CONFUSIONS:
        click.echo(f"and {len(report.confusions) - _MOST_CONFUSIONS} more, which --json lists")
    if report.advice:
        click.echo("\nAdvice\n" + "\n".join(f"- {advice}" for advice in report.advice))


def _share(share: "Share | None") -> str:
    if share is None:
        return "not measured"
    return f"{share.rate:.1%}, {share.count} of {share.total} ({100 * share.low:.1f} to {share.high:.1%})"
