"""Listens on an address, and on a signal finishes what is under way."""

import ipaddress
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import uvicorn.server
from starlette.types import ASGIApp

from thenar.errors import ArgumentError

_HIGHEST_PORT = 65535
_MAX_CONNECTIONS = 2048


@dataclass(frozen=True)
class Address:
    """Where to listen. Port 0 takes any free one.

    Raises:
        ArgumentError: The host is not an IP address, or is not loopback and lacks TLS.
    """

    host: str
    port: int
    certificate: str | None = None
    key: str | None = None

    def __post_init__(self) -> None:
        try:
            is_loopback = self.host == "localhost" or ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            raise ArgumentError(f"--host must be an IP address, not {self.host!r}") from None
        if not 0 <= self.port <= _HIGHEST_PORT:
            raise ArgumentError(f"--port must be from 0 to {_HIGHEST_PORT}")
        if self.key and not self.certificate:
            raise ArgumentError("--tls-key needs --tls-cert")
        if not is_loopback and not self.certificate:
            raise ArgumentError(
                f"{self.host} is not loopback, so it needs --tls-cert and --tls-key"
            )


def listen(application: ASGIApp, address: Address, announce: Callable[[str], None]) -> None:
    """Serves until a signal to stop, and returns once the requests under way are answered.

    Args:
        application: What answers.
        address: Where.
        announce: Is given the server's URL once it accepts connections.

    Raises:
        ArgumentError: The certificate or the address cannot be used.
    """
    config = uvicorn.Config(
        application,
        host=address.host,
        port=address.port,
        ssl_certfile=address.certificate,
        ssl_keyfile=address.key,
        lifespan="off",
        ws="none",
        # Whatever else is installed: this parser bounds a request's headers.
        http="h11",
        limit_concurrency=_MAX_CONNECTIONS,
        log_config=None,
        # A careless client may put its token in a URL.
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    try:
        config.load()
    except OSError as error:
        raise ArgumentError(f"the TLS certificate or key cannot be used: {error}") from error
    # Uvicorn raises the signal again once it has stopped, which must not end the process yet.
    for number in uvicorn.server.HANDLED_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            _AnnouncingServer(config, announce).run()
    except SystemExit:
        raise ArgumentError(f"cannot listen on {address.host}, port {address.port}") from None


class _AnnouncingServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, announce: Callable[[str], None]) -> None:
        super().__init__(config)
        self._announce = announce

    async def startup(self, sockets: Any = None) -> None:
        await super().startup(sockets)
        host, port = self.servers[0].sockets[0].getsockname()[:2]
        scheme = "https" if self.config.is_ssl else "http"
        self._announce(
            f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
        )
