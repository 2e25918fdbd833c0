"""gdb-multiarch, and a client of raw packets, on a run that waits on 127.0.0.1."""

import json
import random
import re
import shutil
import signal
import socket
import subprocess

import numpy as np
import pytest

PROGRAM = r"""#include <gpnpu_device.h>
#include <stdio.h>
int total, table[16] = {5, 6, 7};
__attribute__((noinline)) int square(int x)
{
    int y = x * x;
    return y;
}
int main(int count, char **words)
{
    float half = count * 0.5f;
    gpnpu_region("squares");
    for (int i = 1; i <= 4; i++)
        total += square(i);
    gpnpu_descriptor dma;
    gpnpu_dma_load(gpnpu_describe_dma(&dma, &(gpnpu_dma_shape){.run_bytes = 64}), 0, table);
    gpnpu_wait_load(0);
    gpnpu_lane_id(t0);
    gpnpu_acc_write(t0, 3);
    gpnpu_lane_access(sw, t0, 8);
    gpnpu_wait_array();
    printf("%d %.1f\n", total, half);
    if (count == 2)
        *(volatile int *)4 = 1;
    while (count == 3) {}
    if (count == 4)
        __builtin_debugtrap();
    return 0;
}
"""
KERNEL = """kernel void split(global const int *x, global int *y)
{
    local int shared[8];
    int i = get_global_id(0), own[2] = {i, -i}, v;
    shared[i % 8] = 10 * x[i];
    if (i % 2) {
        v = own[i & 1] * 3;
        v += 1000;
    } else {
        v = i + 100;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = v + shared[7 - i % 8];
}
"""
X = np.arange(32, dtype=np.int32)
Y = np.where(X % 2, 1000 - 3 * X, X + 100) + 10 * (X ^ 7)
LAUNCH = "launch", "k.cl", "split", "x.npy", "--local=8", "--array-size=4", "--no-db", "--json"


class Waiting:
    def __init__(self, gpnpu, *words):
        self.folder = gpnpu.folder
        command = [gpnpu.command, words[0], "--gdb=0", *map(str, words[1:])]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(
            command,
            cwd=gpnpu.folder,
            env=gpnpu.env,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **pipes,
        )
        self.port = int(re.search(r"127\.0\.0\.1:(\d+)", self.process.stderr.readline())[1])

    def debug(self, *commands):
        if not shutil.which("gdb-multiarch"):
            pytest.skip("needs gdb-multiarch")
        words = [f"--eval-command={c}" for c in (f"target remote 127.0.0.1:{self.port}", *commands)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = ["gdb-multiarch", "-nx", "-batch", *words]
        return subprocess.run(command, cwd=self.folder, timeout=100, **pipes).stdout

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def end(self, status=0):
        output, errors = self.process.communicate(timeout=60)
        assert self.process.returncode == status, errors
        return output, errors


@pytest.fixture
def start(device):
    (device.folder / "a.c").write_text(PROGRAM)
    (device.folder / "k.cl").write_text(KERNEL)
    np.save(device.folder / "x.npy", X)
    device("cc", "-g", "-O0", "a.c", "-o", "a.elf")
    runs = []
    yield lambda *words: runs.append(Waiting(device, *words)) or runs[-1]
    for run in runs:
        run.process.kill()
        run.process.communicate()


def assert_in_order(text, *parts):
    assert re.search(".*".join(map(re.escape, parts)), text, re.DOTALL), text


def test_a_c_program(start, device):
    run = start("exec", "a.elf", "--report")
    session = run.debug(
        *("break square if x == 3", "continue", "backtrace", "next", "print y", "finish", "delete"),
        *("watch total", "continue", "print half", "monitor region", "delete"),
        *("watch *(int *)0xe0000004", "continue", "delete", "break 22", "continue"),
        *("monitor acc 37", "monitor pe 9", "print *(int *)0xf0000008", "monitor cycle"),
        *("set var total = 99", "continue"),
    )
    assert_in_order(
        session,
        *("square (x=3)", "in main (count=1", "$1 = 9", "Value returned is $2 = 9"),
        *("Old value = 5", "New value = 14", "$3 = 0.5", "region 'squares'", "New value = 6"),
        *("acc3   0x00000025", "$4 = 9", "core 0 is in cycle", "exited normally"),
    )
    assert run.end()[0] == "99 0.5\n"


@pytest.mark.parametrize("cores", [1, 2])
def test_stops_change_no_cycle(start, device, cores):
    words = *LAUNCH, "zeros:32", "--global=32", f"--num-cores={cores}"
    run = start(*words)
    session = run.debug("break 13", "continue", "stepi 3", "watch y[9]", "continue", "delete 1")
    assert "k.cl:13" in session
    assert json.loads(run.end()[0])["metrics"] == json.loads(device(*words).stdout)["metrics"]


def test_a_divergent_kernel(start, device):
    run = start(*LAUNCH, "zeros:32", "--global=32", "--cc-option=-O0", "-o", "out")
    session = run.debug(
        *("break 8 if i == 27", "continue", "info threads", "print v", "print own", "next"),
        *("print v", "thread 4", "print i", "delete", "break 13", "continue", "print i"),
        *("print shared[0]", "print x[5]", "set var v = 0", "delete", "continue"),
    )
    assert_in_order(
        session,
        *("work-item 27 on PE 11", "k.cl:8", '"core 0" (in a launch)'),
        *('"work-item 16 on PE 0" (masked off)', '"work-item 17 on PE 1" (active)'),
        *("$1 = -81", "$2 = {27, -27}", "$3 = 919", "$4 = 17", "$5 = 17", "$6 = 160", "$7 = 5"),
        "exited normally",
    )
    run.end()
    np.testing.assert_array_equal(np.load(device.folder / "out/output_0.npy"), Y - 949 * (X == 17))


def test_a_fault_stops_in_the_debugger(start):
    run = start("exec", "a.elf", "--", "one")
    assert_in_order(run.debug("continue", "continue"), "0x00000004", "SIGSEGV", "a.c:24", "termin")
    assert "a.c:24" in run.end(3)[1]
    run = start(*LAUNCH, "zeros:21", "--global=32", "--cc-option=-O0")
    assert_in_order(run.debug("continue", "print i"), "byte 84 of 'y'", "k.cl:13", "$1 = 21")
    assert "k.cl:13" in run.end(3)[1]


def test_an_ebreak_stops_and_is_passed(start):
    run = start("exec", "a.elf", "--", 1, 2, 3)
    assert_in_order(run.debug("continue", "continue"), "SIGTRAP", "a.c:27", "exited normally")
    run.end()


def ask(connection, packet):
    connection.sendall(b"$%s#%02x" % (packet, sum(packet) % 256))
    return answer(connection)


def answer(connection):
    said = b""
    while not re.search(rb"#..$", said):
        said += (part := connection.recv(1))
        assert part
    return said[said.index(b"$") + 1 : -3]


def test_malformed_packets_change_nothing(start):
    run, rng = start("exec", "a.elf"), random.Random(1)
    with run.connect() as connection:
        for damaged in b"$g#00", b"$" + b"m" * 40000 + b"#00":
            connection.sendall(damaged)
            assert connection.recv(1) == b"-"
        for packet in b"m0,4", b"mffffffffff,4", b"M10000,ffffffff:00", b"p99", b"Hg7", b"Z9,0,4":
            assert ask(connection, packet) == b"E01"
        assert ask(connection, b"vFile:open:" + b"a.c".hex().encode() + b",0,0") == b"F-1,2"
        starts = b"m p H T z0, qXfer:threads:read:: vFile:pread: vCont;x Z0,8,4;X qX".split()
        for _ in range(2000):
            ask(
                connection, rng.choice(starts) + bytes(rng.choices(b"01f,:;-", k=rng.randrange(12)))
            )
        assert ask(connection, b"c") == b"W00"
    assert run.end()[0] == "30 0.5\n"


@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [(b"$k#6b", 3, "killed"), (b"$m10", 4, "connection was lost"), (b"$c#63", 4, "was lost")],
)
def test_an_endless_program_is_stopped_killed_or_abandoned(start, ending, status, message):
    run = start("exec", "a.elf", "--", 1, 2)
    with run.connect() as connection:
        connection.sendall(b"$c#63\x03")
        assert answer(connection).startswith(b"T02")
        connection.sendall(ending)
        connection.shutdown(socket.SHUT_WR)
        assert message in run.end(status)[1]


def test_waiting_is_on_loopback_and_can_be_interrupted(start, device):
    run = start("exec", "a.elf")
    with open("/proc/net/tcp") as sockets:
        assert f"0100007F:{run.port:04X} " in sockets.read()
    assert f"port {run.port}" in device("exec", "a.elf", "--gdb", run.port, status=4).stderr
    run.process.send_signal(signal.SIGINT)
    run.end(-signal.SIGINT)
    refused = device(*LAUNCH, "zeros:32", "--gdb=0", "--timing-only", status=2)
    assert "--gdb does not go with" in refused.stderr
