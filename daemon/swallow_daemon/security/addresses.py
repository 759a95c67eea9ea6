"""The addresses that the daemon listens on. None is ever looked up by name."""

import ipaddress
import re
import socket

_ALIASES = {"localhost": "127.0.0.1", "*": "0.0.0.0"}


def host_and_port(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"\[?([^\[\]]+?)\]?:(\d{1,5})", address)
    if not match or int(match[2]) > 65535:
        raise ValueError("must be an address and a port, as in 127.0.0.1:5556")
    try:
        return str(ipaddress.ip_address(_ALIASES.get(match[1].lower(), match[1]))), int(match[2])
    except ValueError:
        raise ValueError("must give an IP address and not a name: 127.0.0.1, or 0.0.0.0 for every network") from None


def listener(address: str) -> socket.socket:
    host, port = host_and_port(address)
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def normal_address(address: str) -> str:
    host, port = host_and_port(address)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def normal_endpoint(endpoint: str) -> str:
    if re.fullmatch(r"ipc://[^@\0][^\0]*", endpoint):
        return endpoint
    if not endpoint.startswith("tcp://"):
        raise ValueError("must be like tcp://127.0.0.1:5556 or ipc:///path")
    return "tcp://" + normal_address(endpoint.removeprefix("tcp://"))


def is_local(address: str) -> bool:
    """Of an address or an endpoint: whether only this machine can reach it."""
    if address.startswith("ipc://"):
        return True
    return ipaddress.ip_address(host_and_port(address.removeprefix("tcp://"))[0]).is_loopback


def reachable(address: str) -> str:
    """Where this machine finds what listens on every network."""
    return re.sub(r"(^|//)0\.0\.0\.0:", r"\g<1>127.0.0.1:", address).replace("[::]:", "[::1]:")
