"""Reading config.yaml.

Every value is read as text and converted to its setting's type, so that `no` and `007` can be names.
"""

import difflib
import os
import re
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec
import yaml

from edge_vp.config.settings import Config
from edge_vp.errors import ConfigError

MAX_FILE_BYTES = 64 << 10
_MAX_BRACKETS = 200  # the parser takes quadratic time over open ones
_SERVICE_CONFIG, _SERVICE_STATE = "/etc/edge-vp/config.yaml", "/var/lib/edge-vp/state"
_CREDENTIAL = "credential:"
_UNSET = ("", "~", "null")
_BOOLEANS = yaml.SafeLoader.bool_values


def load_config(path: Path) -> Config:
    """Read and validate a configuration. Paths in it become absolute."""
    content = read_small_file(path)
    too_deep = ConfigError(f"{path}: nested too deeply; settings go three levels deep at most")
    if content.count(b"[") + content.count(b"{") > _MAX_BRACKETS:
        raise too_deep
    try:
        root = yaml.compose(content, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"{path}, line {line}: {error.problem}; check the indentation and quotes") from error
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise ConfigError(f"{path}: holds characters that are not valid text; save it as UTF-8") from error
    except RecursionError as error:
        raise too_deep from error
    if root is None:
        raise ConfigError(f"{path}: is empty; set at least node and bundle")
    # A command that reads the service's configuration must find the service's state.
    is_service = os.path.realpath(path) == os.path.realpath(_SERVICE_CONFIG)
    state_dir = Path(os.environ.get("STATE_DIRECTORY") or (_SERVICE_STATE if is_service else path.absolute().parent))
    return _Reader(path).section(Config, root, "", {"state_dir": state_dir})


def read_small_file(path: Path) -> bytes:
    """A configuration or a secret."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; check the path and its permissions") from error
    if len(content) > MAX_FILE_BYTES:
        raise ConfigError(
            f"{path}: larger than the limit of {MAX_FILE_BYTES >> 10} KiB; check that it is the right file"
        )
    return content


def read_password(path: Path) -> bytes:
    return read_small_file(path).rstrip(b"\r\n")


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path

    def section(self, kind: Any, node: yaml.Node, prefix: str, defaults: dict[str, Any]) -> Any:
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, f"{prefix[:-1] or 'the file'} holds settings; write one `name: value` a line")
        fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
        values, seen = dict(defaults), set()
        for key, value in node.value:
            name = self._text(key, "a setting's name")
            if name not in fields:
                raise self._error(
                    key, f"unknown setting {_shown(prefix + name, 80)}; {_suggestion(kind, prefix, name)}"
                )
            if name in seen:
                raise self._error(key, f"{prefix}{name} is set twice; remove one")
            seen.add(name)
            section = _section_type(fields[name].type)
            if name == "tls" and isinstance(value, yaml.ScalarNode):
                values[name] = section() if self._value(bool, value, prefix + name) else None
            elif value.value in _UNSET and not (fields[name].required and value.value and name not in defaults):
                continue
            elif get_origin(fields[name].type) is tuple:
                entries = value.value if isinstance(value, yaml.SequenceNode) else [value]
                values[name] = tuple(self.section(section, entry, f"{prefix}{name}.", {}) for entry in entries)
            elif section:
                values[name] = self.section(section, value, f"{prefix}{name}.", {})
            else:
                values[name] = self._value(fields[name].type, value, prefix + name)
        for name, field in fields.items():
            if field.required and name not in values:
                raise self._error(node, f"{prefix}{name} is missing; add a line `{name}: ...`")
        try:
            return kind(**{fields[name].name: value for name, value in values.items()})
        except ValueError as error:
            raise ConfigError(f"{self._path}: {prefix and prefix[:-1] + ': '}{error}") from error

    def _value(self, kind: Any, node: yaml.Node, name: str) -> Any:
        text = self._text(node, name)
        if Path in (kind, *get_args(kind)):
            return self._file(text, node)
        try:
            return msgspec.convert(_BOOLEANS.get(text.lower(), text) if kind is bool else text, kind, strict=False)
        except msgspec.ValidationError as error:
            raise self._error(node, f"{name} cannot be {_shown(text, 40)}; give {_expected(kind)}") from error

    def _text(self, node: yaml.Node, name: str) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self._error(node, f"{name} takes a single value; put it in quotes if it has brackets or braces")
        if re.search(r"[\x00-\x1f\ud800-\udfff]", node.value):
            raise self._error(node, f"{name} holds a control character; write it on one line, in single quotes")
        return str(node.value)

    def _file(self, text: str, node: yaml.Node) -> Path:
        if not text.startswith(_CREDENTIAL):
            return self._path.absolute().parent / os.path.expanduser(text)  # noqa: PTH111 (leaves `~typo` alone)
        name = text.removeprefix(_CREDENTIAL)
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise self._error(node, f"{text[:40]!r} names no credential; use the name given to LoadCredential=")
        # Outside the service, as for `doctor`, the credential is read from where the installer keeps it.
        return Path(os.environ.get("CREDENTIALS_DIRECTORY") or self._path.absolute().parent / "credentials") / name

    def _error(self, node: yaml.Node, problem: str) -> ConfigError:
        return ConfigError(f"{self._path}, line {node.start_mark.line + 1}: {problem}")


def _shown(text: str, length: int) -> str:
    """A misplaced URL may hold a password."""
    return repr(re.sub("://.*", "://...", text)[:length])


def _section_type(kind: Any) -> Any:
    return next((one for one in (kind, *get_args(kind)) if hasattr(one, "__struct_fields__")), None)


def setting_names(kind: Any = Config, prefix: str = "") -> list[str]:
    """The dotted name of every setting and section."""
    names = []
    for field in msgspec.structs.fields(kind):
        names.append(prefix + field.encode_name)
        if section := _section_type(field.type):
            names += setting_names(section, f"{prefix}{field.encode_name}.")
    return names


def _suggestion(kind: Any, prefix: str, name: str) -> str:
    siblings = kind.__struct_encode_fields__
    misplaced = [known for known in setting_names() if name == known or known.endswith(f".{name}")]
    misspelt = [prefix + known for known in difflib.get_close_matches(name.lower(), siblings)]
    guesses = misplaced or misspelt
    return f"did you mean {guesses[0]}?" if guesses else f"use one of {', '.join(siblings)}"


def _expected(kind: Any) -> str:
    info = msgspec.inspect.type_info(kind)
    match info.types[0] if isinstance(info, msgspec.inspect.UnionType) else info:
        case msgspec.inspect.IntType(ge=low, le=high):
            return f"a whole number from {low} to {high}"
        case msgspec.inspect.FloatType(ge=low, le=high):
            return f"a number {'above 0 and up' if low is None else f'from {low:g}'} to {high:g}"
        case msgspec.inspect.LiteralType(values=values):
            return " or ".join(map(str, values))
        case msgspec.inspect.BoolType():
            return "true or false"
    return "shorter text"
