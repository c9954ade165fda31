"""The installer's own logic. Its commands need root and a throw-away system, so here they are only recorded."""

import subprocess
from pathlib import Path

from edge_vp.broker.signing import read_key
from edge_vp.config.loader import load_config
from tools import install


class RecordingSystem(install.System):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.commands: list[tuple[str, ...]] = []

    def run(self, *command: str) -> None:
        self.commands.append(command)


def test_first_settings_suit_the_unit_and_an_upgrade_keeps_the_owners(tmp_path):
    system = RecordingSystem(tmp_path)
    config, key = system.path("/etc/edge-vp/config.yaml"), system.path("/etc/edge-vp/credentials/signing-key")
    key.parent.mkdir(parents=True)
    install.write_settings(system)
    install.install_unit(system)
    assert load_config(config).bundle == Path(install.BUNDLE)
    assert ("chmod", "640", "/etc/edge-vp/credentials/signing-key") in system.commands
    assert not [command for command in system.commands if command[0] == "systemctl"]
    unit = system.path("/etc/systemd/system/edge-vp.service").read_text()
    assert f"ExecStart={install.PREFIX}/bin/edge-vp run -c {install.SETTINGS}/config.yaml" in unit

    first_key = read_key(key)
    config.write_text("node: mine")
    install.write_settings(system)
    assert (config.read_text(), read_key(key)) == ("node: mine", first_key)


def test_signing_is_switched_on_once_and_a_layout_that_is_not_the_examples_is_left_alone(tmp_path):
    system = RecordingSystem(tmp_path)
    config, key = system.path(install.CONFIG), system.path("/etc/edge-vp/credentials/signing-key")
    key.parent.mkdir(parents=True)
    install.write_settings(system)
    for _ in range(2):
        assert install.switch_on_signing(system) == []
        assert load_config(config).mqtt.signing_key_file == key
    for own in ("mqtt: {host: localhost}\n", f"mqtt:\n    host: localhost\n  # {install.SIGNING}\n"):
        config.write_text(own)
        assert "not signed" in install.switch_on_signing(system)[0]
        assert config.read_text() == own


def test_a_bundle_that_cannot_be_upgraded_does_not_stop_the_installer(tmp_path):
    class Failing(RecordingSystem):
        def run(self, *command: str) -> None:
            assert command[-3:] == ("upgrade", "-c", install.CONFIG)
            raise subprocess.CalledProcessError(1, command)

    assert "edge-vp upgrade" in install.upgrade_bundle(Failing(tmp_path))[0]
