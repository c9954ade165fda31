"""The installer's own logic. Its commands need root and a throw-away system, so here they are only recorded."""

from pathlib import Path

from edge_vp.config.loader import load_config
from edge_vp.daemon.signing import read_key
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
