"""Prints shell commands that leave an installer only its settings for reaching an index.

Any other setting could change what is installed, or where. Those that restrict what may be installed are held against
the lock here. Usage: uv|pip NETRC LOCK_FACTS
"""

import configparser
import importlib
import json
import os
import re
import shlex
import sys
from datetime import datetime, timedelta, timezone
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

NOW = datetime.now(timezone.utc)
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "mo": 31 * 86400, "y": 366 * 86400}

Table = Dict[str, Any]


def variable(tool: str, key: str) -> str:
    return "{}_{}".format(tool, re.sub("[-.]", "_", key.upper()))


def plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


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
                yield dict(table.get("pip", {}), folder=path.resolve().parent, is_for_uv_pip=True)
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


def instant(written: object) -> Optional[datetime]:
    """The moment that a cut-off stands for: a day, a time, or a span such as `1 week` or `P7D`. `false` is none."""
    text = str(written).strip().lower()
    if written is None or text == "false":
        return None
    date = re.fullmatch(r"(\d{4}-\d\d-\d\d)(?:[t ](\d\d:\d\d:\d\d)[.\d]*(?:z|([+-])(\d\d):(\d\d))?)?", text)
    if date:
        day, time, sign, hours, minutes = date.groups()
        start = datetime.strptime(f"{day} {time or '00:00:00'}", "%Y-%m-%d %H:%M:%S").replace(tzinfo=timezone.utc)
        offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0)) * (-1 if sign == "-" else 1)
        return start - offset if time else start + timedelta(days=1)
    parts = re.findall(r"(\d+) *(w|d|h|mo|m|s|y)", text)
    if not parts:
        sys.exit(f"error: the cut-off `{written}` is neither a date nor a span")
    return NOW - timedelta(seconds=sum(int(number) * SECONDS[unit] for number, unit in parts))


class Restrictions:
    """Cut-offs, and bans on builds or on wheels. As in uv, the first place that sets a key wins."""

    def __init__(self, tables: List[Table], pip: Dict[str, str], manifest: Table) -> None:
        of_variables: Table = {"exclude-newer": os.environ.get("UV_EXCLUDE_NEWER") or None}
        of_pip: Table = {"exclude-newer": pip.get("PIP_UPLOADED_PRIOR_TO")}
        for key, pips in (("no-build", "PIP_ONLY_BINARY"), ("no-binary", "PIP_NO_BINARY")):
            value, names = os.environ.get(variable("UV", key)), pip.get(pips, "").replace(",", " ").split()
            of_variables[key] = is_on(value) if value else None
            of_variables[f"{key}-package"] = os.environ.get(variable("UV", f"{key}-package"), "").split()
            of_pip.update({key: ":all:" in names or None, f"{key}-package": [it for it in names if ":" not in it]})
        self.manifest = manifest
        self.tables = [of_variables, *(table for table in tables if "is_for_uv_pip" not in table), of_pip]
        self.cutoff = instant(self.first("exclude-newer"))
        by_package = [table.get("exclude-newer-package", {}) for table in [*reversed(self.tables), manifest]]
        self.by_package = {plain(name): instant(value) for table in by_package for name, value in table.items()}

    def first(self, key: str) -> object:
        return next((table[key] for table in self.tables if table.get(key) is not None), None)

    def bans_all(self, key: str) -> bool:
        return bool(self.manifest[key] or self.first(key))

    def named(self, key: str) -> List[str]:
        return sorted({plain(it) for table in [*self.tables, self.manifest] for it in table.get(f"{key}-package", [])})

    def check(self, package: Table, has_dates: bool) -> None:
        name = package["name"]
        ban, opposite = ("no-binary", "no-build") if package["is_wheel"] else ("no-build", "no-binary")
        is_banned = name in self.named(ban) or self.bans_all(ban) and name not in self.named(opposite)
        if is_banned and not package["is_own_code"]:
            sys.exit(f"error: the setting `{ban}` rules out what is locked of {name}")
        entries = (entry for table in self.tables for entry in table.get("index", []) if "exclude-newer" in entry)
        of_index = (instant(entry["exclude-newer"]) for entry in entries if entry.get("name") == package["index"])
        cutoff, uploaded = self.by_package.get(name, next(of_index, self.cutoff)), instant(package["uploaded"])
        if cutoff and uploaded and uploaded >= cutoff:
            sys.exit(f"error: the locked {name} was uploaded after the setting `exclude-newer`")
        # The lock was solved with the manifest's own.
        if cutoff and not uploaded and has_dates and cutoff != instant(self.manifest["exclude-newer"]):
            sys.exit(f"error: the setting `exclude-newer` needs the upload time of {name}, which the lock lacks")

    def flags(self, installer: str, has_upload_times: bool) -> Iterator[str]:
        bans = (("no-build", "--only-binary"), ("no-binary", "--no-binary"))
        yield from (f"{flag}=:all:" for key, flag in bans if self.bans_all(key))
        yield from (f"{flag}={name}" for key, flag in bans for name in self.named(key))
        general = [self.cutoff, instant(self.manifest["exclude-newer"]) if has_upload_times else None]
        cutoffs = [cutoff for cutoff in general + list(self.by_package.values()) * (installer == "pip") if cutoff]
        if cutoffs:
            yield f"--{'exclude-newer' if installer == 'uv' else 'uploaded-prior-to'}={min(cutoffs):%FT%TZ}"
        for name, cutoff in self.by_package.items() if installer == "uv" else []:
            yield f"--exclude-newer-package={name}={format(cutoff, '%FT%TZ') if cutoff else 'false'}"


def main(installer: str, netrc: str, facts_file: str) -> None:
    tables, pip = list(uv_tables()), pip_options() if installer == "pip" else {}
    facts = json.loads(Path(facts_file).read_text(encoding="utf-8"))
    indexes = [
        Index(f"{it['name']}={it['address']}", "extra" if it["is_searched"] else "explicit", is_flat=it["is_flat"])
        for it in facts["indexes"]
        if it["address"]
    ]
    indexes = [*configured_indexes(tables, pip), *indexes]
    restrictions = Restrictions(tables, pip, facts["manifest"])
    undated = {"", "urls", *(it["name"] for it in facts["indexes"] if it["is_flat"])}
    has_flat_index = any(index.is_flat for index in indexes)
    for package in facts["packages"]:
        restrictions.check(package, has_dates=package["index"] not in undated and not has_flat_index)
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
    values.update(restrictions=" ".join(restrictions.flags(installer, facts["has_upload_times"])))
    for name, value in values.items():
        print("export" if name.isupper() else "", f"{name}={shlex.quote(value)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
