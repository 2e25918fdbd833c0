"""Servers, TVM's tracker and a client of raw bytes, all on 127.0.0.1."""

import contextlib
import importlib.util
import os
import signal
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

HOST = "127.0.0.1"
GREETING = b"GPNPUR\x01\x00"
REQUEST, ACCEPTED, IMAGE, JOB, RESULT, FAILURE, TEXT, ALIVE = range(1, 9)


class Server:
    def __init__(self, gpnpu, log, *options):
        self._log = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                [gpnpu.command, "serve", "--listen", f"{HOST}:0", *map(str, options)],
                cwd=gpnpu.folder,
                env=gpnpu.env,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        self.address = self.process.stdout.readline().removeprefix("listening on ").strip()
        assert self.address, self.log()
        self.port = int(self.address.rpartition(":")[2])
        self.flag = f"--remote={self.address}"

    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


class Tracker:
    def __init__(self):
        self.python = os.environ.get("GPNPU_TVM_PYTHON", sys.executable)
        if self.python == sys.executable and not importlib.util.find_spec("tvm"):
            pytest.skip("apache-tvm is not installed")
        with socket.create_server((HOST, 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"{HOST}:{self.port}"

    def start(self):
        where = [f"--host={HOST}", f"--port={self.port}", f"--port-end={self.port + 1}"]
        self.process = subprocess.Popen(
            [self.python, "-m", "tvm.exec.rpc_tracker", *where], start_new_session=True
        )

    def stop(self):
        """With the child in which it serves."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def message(kind, body):
    return struct.pack("<BQ", kind, len(body)) + body


def exchange(server, data):
    """Sends the bytes, and gives all that the server says until it hangs up."""
    with socket.create_connection((HOST, server.port), timeout=20) as connection:
        connection.sendall(data)
        said = b""
        with contextlib.suppress(ConnectionResetError):
            while part := connection.recv(4096):
                said += part
        return said


def _relay(source, target):
    """Passes one end's messages on, and gives the last body of each kind."""
    bodies = {}
    with source.makefile("rb") as stream, contextlib.suppress(ConnectionError):
        target.sendall(stream.read(len(GREETING)))
        while header := stream.read(9):
            kind, size = struct.unpack("<BQ", header)
            bodies[kind] = stream.read(size)
            target.sendall(header + bodies[kind])
    return bodies


def overhear(gpnpu, server, *words):
    """Runs the command on the server, and gives the body of each kind of message that passed."""
    with socket.create_server((HOST, 0)) as relay, ThreadPoolExecutor(2) as pool:
        done = pool.submit(gpnpu, *words, "--no-db", f"--remote={HOST}:{relay.getsockname()[1]}")
        relay.settimeout(200)
        with relay.accept()[0] as near, socket.create_connection((HOST, server.port)) as far:
            answers = pool.submit(_relay, far, near)
            said = _relay(near, far) | answers.result()
        done.result()
    return said
