"""Answer the worker's methods over HTTP, to clients that have the token."""

import os
import secrets
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing

from thenar import ArgumentError, ThenarError
from thenar.frontend.cli import common
from thenar.frontend.server.dispatch import Dispatcher
from thenar.frontend.server.settings import ServerSettings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free one")
    parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs TLS")
    parser.add_argument("--tls-cert", metavar="FILE", help="the certificate chain, as PEM")
    parser.add_argument("--tls-key", metavar="FILE", help="its private key, as PEM")
    parser.add_argument("--gallery", metavar="FILE", help="for requests that name none")
    parser.add_argument(
        "--root",
        type=os.path.abspath,
        action="append",
        default=[],
        metavar="FOLDER",
        help="requests may name paths in this folder; may be repeated",
    )
    parser.add_argument(
        "--patience",
        type=float,
        default=ServerSettings.patience,
        metavar="SECONDS",
        help="after which a decoder counts as hung",
    )
    common.add_calibration(parser)


def run(options: Namespace) -> None:
    try:
        from thenar.frontend.server.app import Application
        from thenar.frontend.server.listening import Address, listen
    except ModuleNotFoundError as error:
        raise ThenarError(f"{error}: install Thenar with its [serve] extra") from error

    address = Address(
        options.host, options.port, _absolute(options.tls_cert), _absolute(options.tls_key)
    )
    # Taken out of the environment, which the decoding processes inherit.
    given_token = os.environ.pop("THENAR_TOKEN", "").strip()
    token = given_token or secrets.token_urlsafe()

    def announce(url: str) -> None:
        facts = {"url": url} if given_token else {"url": url, "token": token}
        if options.json:
            common.print_json(facts)
        else:
            common.print_table(facts)
        sys.stdout.flush()

    with closing(Dispatcher(_settings(options))) as dispatcher:
        if options.root:
            # So that a relative `source` names the same files as a relative `folder` did.
            os.chdir(options.root[0])
        listen(Application(dispatcher, token), address, announce)
        dispatcher.jobs.wait()


def _settings(options: Namespace) -> ServerSettings:
    if not options.patience > 0:
        raise ArgumentError(f"--patience must be above zero, not {options.patience}")
    calibration = common.calibration_of(options)
    return ServerSettings(
        model=_absolute(options.model),
        backend=options.backend,
        precision=options.precision,
        device=options.device,
        threads=options.threads,
        gallery=_absolute(options.gallery),
        calibration=_absolute(options.calibration),
        calibration_id=calibration.id if calibration else None,
        roots=options.root,
        patience=options.patience,
    )


def _absolute(path: str | None) -> str | None:
    return path and os.path.abspath(path)
