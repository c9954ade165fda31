"""The bundle, the voices folder and the broker."""

import pwd
import stat
from pathlib import Path

from edge_vp.broker.connection import check_login
from edge_vp.broker.signing import read_key
from edge_vp.bundle.schema import Bundle
from edge_vp.config.settings import Config
from edge_vp.doctor.finding import Finding
from edge_vp.enrollment.checks import warnings
from edge_vp.enrollment.household import Household
from edge_vp.errors import EdgeVpError
from edge_vp.recognition.recognizer import Recognizer

_SERVICE_USER, _SERVICE_FOLDER = "edge-vp", Path("/var/lib/edge-vp")


def check_bundle(path: Path, recognizer: Recognizer) -> Finding:
    status, count = path.stat(), len(recognizer.names)
    detail = f"{path} ({recognizer.bundle_id}) holds {count} {'person' if count == 1 else 'people'}"
    service = next((user for user in pwd.getpwall() if user.pw_name == _SERVICE_USER), None)
    if service and path.is_relative_to(_SERVICE_FOLDER) and status.st_uid != service.pw_uid:
        return Finding("bundle", "failed", f"{detail}, but is not the service's", f"sudo chown edge-vp: {path}")
    if recognizer.cannot_grant:
        return Finding("bundle", "warning", f"{detail}, but verify denies every request", recognizer.cannot_grant)
    if status.st_mode & (stat.S_IWGRP | stat.S_IRWXO):
        return Finding("bundle", "warning", f"{detail}, and is open to other users", f"chmod 600 {path}")
    if not count:
        return Finding("bundle", "warning", detail, "add someone with `edge-vp enroll NAME`")
    if alike := warnings(recognizer.scorer, ()):
        return Finding.of_error("bundle", alike[0], "warning")
    return Finding("bundle", "ok", detail)


def check_voices(household: Household, bundle: Bundle) -> Finding:
    """Whether a build would give the same people."""
    if extra := household.unenrolled(bundle):
        return Finding.of_error("voices", extra[0], "warning")
    folders = household.voices.folders()
    if missing := [person.name for person in bundle.people if person.name not in folders]:
        detail = f"{household.voices.root} lacks {len(missing)} of the bundle's people, such as {missing[0]}"
        fix = "copy their folders there, or give --voices, so that enroll and remove find their recordings"
        return Finding("voices", "warning", detail, fix)
    return Finding("voices", "ok", f"{household.voices.root} has a folder for each person, and no other")


def check_broker(config: Config | None) -> Finding:
    if not (config and (settings := config.mqtt)):
        return Finding("broker", "skipped", "none is configured, so events go to standard output")
    try:
        if settings.signing_key_file:
            read_key(settings.signing_key_file)
        check_login(config, settings)
    except EdgeVpError as error:
        return Finding.of_error("broker", error)
    host, port = settings.address
    who = f"as {settings.username}" if settings.username else "without a user name"
    return Finding("broker", "ok", f"logged in to {host}:{port} {who}" + ", over TLS" * bool(settings.tls))
