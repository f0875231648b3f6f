"""Prints shell commands that leave an installer only its settings for reaching an index.

Any other setting could change what is installed, or where. Usage: uv|pip NETRC [NAME=ADDRESS...]
"""

import configparser
import importlib
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional
from urllib.parse import quote, unquote, urlsplit

UV_KEYS = "native-tls system-certs keyring-provider cache-dir no-cache link-mode compile-bytecode offline".split()
PIP_KEYS = """cert client-cert trusted-host proxy timeout default-timeout retries resume-retries keyring-provider
    cache-dir no-cache-dir index-url no-index progress-bar""".split()
KEPT_OF_UV = (
    "DEFAULT_INDEX|INDEX_URL|INDEX_.*_(USERNAME|PASSWORD)|INSECURE_HOST|HTTP_.*|CONCURRENT_.*|NO_PROGRESS|.*_DIR"
)
USER = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
SYSTEM = [Path(folder) for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]

Table = Dict[str, Any]


def variable(tool: str, key: str) -> str:
    return "{}_{}".format(tool, re.sub("[-.]", "_", key.upper()))


def is_on(value: object) -> bool:
    return str(value).lower() in ("1", "true", "yes", "on")


def read_toml(path: Path) -> Table:
    for module in ("tomllib", "pip._vendor.tomli"):
        try:
            return dict(importlib.import_module(module).loads(path.read_text(encoding="utf-8-sig")))
        except ImportError:
            continue
        except ValueError as cause:
            if path.name == "pyproject.toml":
                return {}
            sys.exit(f"error: {path}: {cause}")
    print(f"warning: this Python cannot read {path}; set UV_DEFAULT_INDEX if it names your index", file=sys.stderr)
    return {}


def uv_tables() -> Iterator[Table]:
    """The project's, the user's and the system's. The earlier one wins."""
    in_project = (
        folder / name for folder in [Path.cwd(), *Path.cwd().parents] for name in ("uv.toml", "pyproject.toml")
    )
    places = [list(in_project), [USER / "uv/uv.toml"], [folder / "uv/uv.toml" for folder in [*SYSTEM, Path("/etc")]]]
    if os.environ.get("UV_CONFIG_FILE"):
        places = [[Path(os.environ["UV_CONFIG_FILE"])]]
    elif is_on(os.environ.get("UV_NO_CONFIG")):
        places = []
    for paths in places:
        for path in filter(os.path.isfile, paths):
            table = read_toml(path).get("tool", {}).get("uv") if path.name == "pyproject.toml" else read_toml(path)
            if table is not None:
                yield dict(table.get("pip", {}), folder=path.resolve().parent)
                yield dict(table, folder=path.resolve().parent)
                break


def pip_options() -> Dict[str, str]:
    named = os.environ.get("PIP_CONFIG_FILE", "")
    of_user = [] if os.path.exists(named) else [Path(os.path.expanduser("~/.pip")), USER / "pip"]
    folders = [*(folder / "pip" for folder in SYSTEM), Path("/etc"), *of_user, Path(sys.prefix)]
    parser = configparser.RawConfigParser(strict=False)
    parser.read([] if named == os.devnull else [*(folder / "pip.conf" for folder in folders), Path(named)])
    entries = [entry for name in ("global", "install") if parser.has_section(name) for entry in parser.items(name)]
    found = {variable("PIP", key.lstrip("-")): value for key, value in entries}
    return {**found, **{name: value for name, value in os.environ.items() if name.startswith("PIP_") and value}}


class Index:
    def __init__(self, written: str, role: str, folder: Path = Path(), is_flat: bool = False) -> None:
        named = re.fullmatch("([^:/=]+)=(.*)", written)
        self.name, address = named.groups() if named else ("", written)
        self.address = address if "://" in address else (folder / address).resolve().as_uri()
        self.role, self.is_flat = role, is_flat

    def login(self) -> Optional[List[str]]:
        for tool in ("STACKLOCK_INDEX", "UV_INDEX"):
            for name in filter(None, [self.name, "default" if self.role == "default" else ""]):
                given = [os.environ.get(variable(tool, f"{name}_{part}"), "") for part in ("username", "password")]
                if any(given):
                    return given
        parts = urlsplit(self.address)
        return [unquote(parts.username or ""), unquote(parts.password or "")] if "@" in parts.netloc else None

    def with_login(self) -> str:
        login, parts = self.login(), urlsplit(self.address)
        prefix = ":".join(quote(part, safe="") for part in login) + "@" if login and parts.netloc else ""
        return parts._replace(netloc=prefix + parts.netloc.rpartition("@")[2]).geturl() if prefix else self.address


def configured_indexes(tables: List[Table], pip: Dict[str, str]) -> Iterator[Index]:
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        yield from (Index(address, "default") for address in [os.environ.get(name)] if address)
    for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL"):
        yield from (Index(address, "extra") for address in os.environ.get(name, "").split())
    yield from (Index(it, "extra", is_flat=True) for it in os.environ.get("UV_FIND_LINKS", "").split(",") if it)
    for table in tables:
        for entry in table.get("index", []):
            role = "default" if entry.get("default") else "explicit" if entry.get("explicit") else "extra"
            written = "=".join(entry[key] for key in ("name", "url") if key in entry)
            yield Index(written, role, table["folder"], entry.get("format") == "flat")
        yield from (Index(address, "default", table["folder"]) for address in [table.get("index-url")] if address)
        yield from (Index(address, "extra", table["folder"]) for address in table.get("extra-index-url", []))
        yield from (Index(address, "extra", table["folder"], True) for address in table.get("find-links", []))
    yield from (Index(address, "default") for address in pip.get("PIP_INDEX_URL", "").split())
    yield from (Index(address, "extra") for address in pip.get("PIP_EXTRA_INDEX_URL", "").split())
    yield from (Index(address, "extra", is_flat=True) for address in pip.get("PIP_FIND_LINKS", "").split())


def write_netrc(path: str, indexes: List[Index]) -> bool:
    """Files of other indexes than the default are installed by address, and get their login from here."""
    logins = {urlsplit(index.address).hostname: index.login() for index in reversed(indexes) if index.login()}
    own = Path(os.environ.get("NETRC") or os.path.expanduser("~/.netrc"))
    lines = [own.read_text()] if logins and own.is_file() else []
    for host, login in logins.items():
        user, password = (re.sub(r'([\s"\\])', r"\\\1", part) or '""' for part in login or [])
        lines.append(f"machine {host} login {user} password {password}")
    Path(path).write_text("\n".join([*lines, ""]))
    return bool(logins)


def main(installer: str, netrc: str, *of_manifest: str) -> None:
    tables, pip = list(uv_tables()), pip_options() if installer == "pip" else {}
    indexes = [*configured_indexes(tables, pip), *(Index(written, "explicit") for written in of_manifest)]
    kept = {variable("UV", key) for key in UV_KEYS} | {variable("PIP", key) for key in PIP_KEYS}
    for name in os.environ:
        if re.fullmatch(r"(UV|PIP)_\w+", name) and name not in kept and not re.fullmatch(f"UV_({KEPT_OF_UV})", name):
            print("unset", name)
    values = {name: value for name, value in pip.items() if name in kept}
    for table in reversed(tables):
        values.update({variable("UV", key): str(table[key]) for key in UV_KEYS if table.get(key)})
        values.update(
            {key.upper().replace("-", "_"): table[key] for key in ("http-proxy", "https-proxy") if key in table}
        )
    values["UV_INSECURE_HOST"] = " ".join(host for table in tables for host in table.get("allow-insecure-host", []))
    values = {name: value for name, value in values.items() if value and not os.environ.get(name)}
    values.update(UV_NO_CONFIG="1", PIP_CONFIG_FILE=os.devnull)
    if write_netrc(netrc, indexes):
        values["NETRC"] = netrc

    default = next((index for index in indexes if index.role == "default"), None)
    has_no_index = is_on(pip.get("PIP_NO_INDEX")) or any(table.get("no-index") for table in tables)
    flat = [index.with_login() for index in indexes if index.is_flat and (index.role == "extra" or index is default)]
    if has_no_index or default and default.is_flat:
        values.update(UV_FIND_LINKS=",".join(flat), PIP_FIND_LINKS=" ".join(flat), no_index="--no-index")
    elif default:
        values.update(UV_DEFAULT_INDEX=default.with_login())
    others = [index.with_login() for index in indexes if index.role == "extra" and not index.is_flat]
    values.update(more_indexes=" ".join(others), more_links=" ".join(flat))
    for name, value in values.items():
        print("export" if name.isupper() else "", f"{name}={shlex.quote(value)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
