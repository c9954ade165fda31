"""The `edge-vp` command. Each public module here holds one `command` and imports heavy libraries only when run."""

import os
import pkgutil
from importlib import import_module
from typing import Any

import click

from edge_vp.errors import EdgeVpError


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in self.list_commands(ctx) else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EdgeVpError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:  # even asking whether a path exists fails if it is too long or its folder is closed
            if not error.filename:
                raise
            message = f"{error.filename}: {error.strerror}; check the path and its permissions"
            raise click.ClickException(message) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="edge-vp", prog_name="edge-vp")
def main() -> None:
    """Tell who is speaking."""
    # Work is spread over cores a person at a time; BLAS threads on top of that would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from edge_vp.daemon.kernel_cache import ensure_writable_cache

    ensure_writable_cache()
