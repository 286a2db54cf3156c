"""Identifies the account behind a loopback connection. Only the owner can read the store."""

import os
import socket
import sys
from pathlib import Path

_ROOT_USER_ID = 0

type Address = tuple[str, int]


def _format_address(host: str, port: int) -> str:
    """Return an IPv4 address as `/proc/net/tcp` has it. In `tcp6`, a mapped address ends so."""
    return f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"


def is_trusted_peer(client: Address, server: Address) -> bool:
    """Whether this user or root owns the socket that connects `client` to `server`.

    Only Linux lists the owners of sockets, so every peer is trusted on other systems.
    """
    if sys.platform != "linux":
        return True
    local, remote = _format_address(*client), _format_address(*server)
    rows = (
        line.split()
        for table in Path("/proc/net").glob("tcp*")
        for line in table.read_text().splitlines()[1:]
    )
    user_ids = {int(row[7]) for row in rows if row[1].endswith(local) and row[2].endswith(remote)}
    return bool(user_ids) and user_ids <= {os.geteuid(), _ROOT_USER_ID}
