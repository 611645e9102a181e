"""Where the sidecar listens, and how a program on this machine reaches it."""

import errno
import ipaddress
import socket

from sidecar.core.errors import SetupError

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8788
PRIVATE_HEADER = "X-Router-Private"  # on a request whose text must stay on the machine


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"


def base_url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is already in use on {host}. Stop the program that holds it "
                f"(`lsof -i :{port}` names it), or choose another with --port."
            ) from error
        problem = f"Cannot listen on {host}:{port} ({error}). Check --host and --port."
        raise SetupError(problem) from error
