"""Refuses requests that a foreign web page makes through a visitor's browser.

A page can send a request to any address, with its own site in `Origin`. With DNS rebinding, which points the site's
name at this server, it can read the answer too. The site's name is then in `Host`.
"""

import re
import socket
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import ip_address

from hf_textclf.errors import UserError
from hf_textclf.serving.protocol import Refusal

_PORT = re.compile(r":\d*$")
_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class HostGuard:
    """Checks `Host` and `Origin` for a server that listens on `address`.

    `allowed` has names, or *.example.com. `cors_origins` has the sites whose pages may call the server as programs do.
    """

    def __init__(
        self, address: str = "127.0.0.1", allowed: Iterable[str] = (), cors_origins: Iterable[str] = ()
    ) -> None:
        self.cors_origins = [_as_browsers_send(origin) for origin in cors_origins]
        self._allowed = [name.lower() for name in allowed]
        for name in self._allowed:
            if not re.fullmatch(r"\*|(\*\.)?[\w.-]+", name):
                raise UserError(f"--allow-host {name} is not a host name. Give one with no scheme, port or path.")
        self._on_network = not _is_loopback(address)
        self._own_names = {address.lower(), socket.gethostname().lower()}
        self._problem = lru_cache(maxsize=256)(self._find_problem)

    def refusal(self, headers: dict[bytes, bytes]) -> Refusal | None:
        problem = self._problem(headers.get(b"host"), headers.get(b"origin"))
        return Refusal(403, problem) if problem else None

    def _find_problem(self, host_header: bytes | None, origin_header: bytes | None) -> str | None:
        host, origin = ((each or b"").decode("latin-1").lower() for each in (host_header, origin_header))
        origin = "" if origin in self.cors_origins else origin
        # Programs reach a container under names that it cannot know. Unlike a browser's POST, they send no Origin.
        any_name = self._on_network and not self._allowed and not origin
        if host and not (any_name or self._is_own(_name(host)) or self._is_allowed(_name(host))):
            return f"This server does not answer to the name {_name(host)}. Start it with --allow-host {_name(host)}."
        site = origin.partition("://")[2]
        if origin and not (site and (site == host or self._is_allowed(_name(site)))):
            return (
                f"This server does not answer pages from {origin}. Start it with --cors-origin {origin} or, "
                "if that is its own address behind a proxy, with --allow-host NAME."
            )
        return None

    def _is_own(self, name: str) -> bool:
        """Whether no foreign site can have this name. Public DNS has no names without a dot."""
        local = name == "localhost" or name.endswith(".localhost") or (self._on_network and "." not in name)
        return local or name in self._own_names or _is_address(name)

    def _is_allowed(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._allowed)


def _as_browsers_send(origin: str) -> str:
    if not (found := _ORIGIN.fullmatch(origin.lower())):
        raise UserError(f"--cors-origin {origin} is not one site. Give one with no path, as https://app.example.com.")
    scheme, name, port = found.groups("")
    return f"{scheme}://{name}{'' if port == _DEFAULT_PORTS.get(scheme) else port}"


def _name(host: str) -> str:
    """The name or address in host:port."""
    return _PORT.sub("", host).removeprefix("[").removesuffix("]")


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def _is_loopback(address: str) -> bool:
    return ip_address(address).is_loopback if _is_address(address) else address.lower() == "localhost"
