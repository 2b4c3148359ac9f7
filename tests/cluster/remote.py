"""remote.py FOLDER HOST WORD...: runs a command in an emulated machine, from the head node.

The command gets this process's folder, environment and streams, and SIGTERM if this process ends first.
"""

import os
import shlex
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

SHELL_PORT = 514  # guest-init hands each connection to a bash

# The shell calls back once for input and output and once for errors. The first connection gets the status.
SCRIPT = """{{
exec 3<>/dev/tcp/{head}/{port} 4<>/dev/tcp/{head}/{port} 5<&0 2>/dev/null
set -m
(
exec <&3 >&3 2>&4 3>&- 4>&- 5>&-
cd {folder} || exit
export {variables}
{environment}
exec {command}
) &
job=$!
exec 3>&- 4>&-
(read -r _ <&5; kill -- -$job) &
wait $job
status=$?
kill $!
echo $status
exit
}}
"""


def send_input(connection):
    with suppress(OSError):
        while data := os.read(0, 1 << 16):
            connection.sendall(data)
    with suppress(OSError):
        connection.shutdown(socket.SHUT_WR)


def receive(connection, stream):
    with suppress(ConnectionError):
        while data := connection.recv(1 << 16):
            stream.write(data)
            stream.flush()


def main(folder, host, *words):
    shell = socket.create_connection((host, SHELL_PORT))
    listener = socket.create_server((shell.getsockname()[0], 0))
    listener.settimeout(120)
    head, port = listener.getsockname()
    variables = [f"{name}={value}" for name, value in os.environ.items() if name.isidentifier()]
    script = SCRIPT.format(
        head=head,
        port=port,
        folder=shlex.quote(os.getcwd()),
        variables=shlex.join(variables),
        environment=Path(folder, host, "environment").read_text(),
        command=shlex.join(words),
    )
    shell.sendall(os.fsencode(script))
    output, errors = listener.accept()[0], listener.accept()[0]
    threading.Thread(target=send_input, args=[output], daemon=True).start()
    beside = threading.Thread(target=receive, args=[errors, sys.stderr.buffer], daemon=True)
    beside.start()
    receive(output, sys.stdout.buffer)
    beside.join()
    return int(shell.makefile().readline() or 255)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
