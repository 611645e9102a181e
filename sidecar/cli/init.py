"""`init`: write a first router config from what this machine has."""

import argparse
import os
from urllib.parse import urlsplit

from sidecar.cli import options
from sidecar.core.address import base_url, is_loopback
from sidecar.core.errors import SetupError
from sidecar.core.home import absolute, home

OLLAMA_PORT, LM_STUDIO_PORT = 11434, 1234


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "init", "write a first router config, and show how to connect an agent", "init"
    )
    options.add_config_option(parser)
    options.add_url_option(parser)
    add = parser.add_argument
    add("--ollama", metavar="URL", help=f"default: OLLAMA_HOST, or port {OLLAMA_PORT}")
    add("--lm-studio", metavar="URL", help=f"default: port {LM_STUDIO_PORT}")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from sidecar.tools import first_config

    path = absolute(args.config) if args.config else home() / "config.yaml"
    if path.exists() or path.is_symlink():
        print(f"{path} exists, and is left as it is.")
    else:
        text = _discover(args)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
        print(f"Wrote {path}.")
    start = "laya-sidecar serve" + f" --config '{path}'" * bool(args.config)
    print(f"\nStart or restart the sidecar (`{start}`). Then start your agent:\n")
    print(first_config.client_lines((args.url or options.DEFAULT_URL).rstrip("/")))


def _discover(args: argparse.Namespace) -> str:
    from sidecar.core.local_models import lm_studio_models, ollama_models
    from sidecar.tools.first_config import AGENT_CONTEXT, VENDORS, config_text

    ollama = _on_this_machine(args.ollama or os.environ.get("OLLAMA_HOST"), OLLAMA_PORT)
    lm_studio = _on_this_machine(args.lm_studio, LM_STUDIO_PORT)
    readers = ((ollama, ollama_models), (lm_studio, lm_studio_models))
    found = [(url, model) for url, read in readers if url for model in read(url)]
    for url, model in found:
        print(f"Found {model.id} at {url}, with {model.context:,} tokens ({model.source}).")
    contexts = [model.context for _, model in found]
    if not contexts:
        print("Found no model in Ollama or LM Studio, so private chats will be refused.")
    elif max(contexts) < AGENT_CONTEXT:
        print(f"A coding agent needs about {AGENT_CONTEXT:,}: raise it there, and in the config.")
    vendors = [vendor for vendor in VENDORS if os.environ.get(vendor.variable)]
    names = ", ".join(vendor.variable for vendor in vendors or VENDORS)
    print(f"Found {names}." if vendors else f"Found none of {names}, so no remote model is listed.")
    return config_text(found, vendors)


def _on_this_machine(address: str | None, usual_port: int) -> str | None:
    """`address` is as OLLAMA_HOST has it: the scheme, the host and the port are each optional."""
    try:
        parts = urlsplit(address if address and "://" in address else f"http://{address or ''}")
        host, port = parts.hostname or "127.0.0.1", parts.port or usual_port
    except ValueError:
        raise SetupError(f"{address} is not an address, such as http://127.0.0.1:11434.") from None
    if not is_loopback(host) and host not in ("0.0.0.0", "::"):
        print(f"{host} is another machine, so it was not asked. See privacy.trusted_hosts.")
        return None
    return base_url(host, port)
