"""The viewer, on an X server of its own, driven by real input events."""

import os
import re
import shutil
import struct
import subprocess

import numpy as np
import pytest

from figures import Svg, save_chain
from support import eventually

NAMES = ["first", "второй", "third"]
WIDTH, HEIGHT = 1000, 500


@pytest.fixture
def run(gpnpu):
    return gpnpu.json("run", save_chain(gpnpu.folder / "m.onnx", NAMES), "--timing-only")


@pytest.fixture
def display(gpnpu, tmp_path):
    """The environment of a new X server, which keeps its screen in a file."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    if not (gpnpu.command.parent / ".libs" / "gpnpu-sdl.so").exists():
        pytest.skip("built without SDL2")
    screen = ["-screen", "0", f"{WIDTH}x{HEIGHT}x24", "-fbdir", tmp_path]
    # Without -r, a key repeats if the machine is too busy for xdotool to release it in time.
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-r", *screen]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        no_bus = f"unix:path={tmp_path}/no-bus"
        yield {
            "PATH": os.environ["PATH"],
            "LSAN_OPTIONS": os.environ.get("LSAN_OPTIONS", ""),
            "HOME": str(tmp_path),
            "LC_ALL": "C.UTF-8",
            "DISPLAY": f":{server.stdout.readline().strip()}",
            "SDL_VIDEODRIVER": "x11",
            "DBUS_SESSION_BUS_ADDRESS": no_bus,
            "DBUS_SYSTEM_BUS_ADDRESS": no_bus,
        }
        server.terminate()


class Window:
    def __init__(self, process, env, folder):
        self.process, self.env, self.folder = process, env, folder
        self.id = eventually(lambda: self.do("search", "--name", "gpnpu: cycles"))
        self.do("windowfocus", "--sync", self.id)

    def do(self, *words):
        command = ["xdotool", *map(str, words)]
        done = subprocess.run(command, env=self.env, capture_output=True, timeout=30, check=False)
        return done.stdout.decode().strip()

    def title(self):
        return self.do("getwindowname", self.id)

    def cycles(self):
        return tuple(map(int, re.search(r"(\d+) to (\d+)", self.title()).groups()))

    def expect_cycles(self, first, last):
        eventually(lambda: self.cycles() == pytest.approx((first, last), abs=2))

    def screen(self):
        data = (self.folder / "Xvfb_screen0").read_bytes()[-4 * WIDTH * HEIGHT :]
        return np.frombuffer(data, "<u4").reshape(HEIGHT, WIDTH) & 0xFFFFFF


@pytest.fixture
def window(gpnpu, run, display):
    command = [gpnpu.command, "view", "--size", f"{WIDTH}x{HEIGHT}"]
    with subprocess.Popen(command, cwd=gpnpu.folder, env=display) as process:
        try:
            yield Window(process, display, gpnpu.folder)
        finally:
            process.kill()


@pytest.fixture
def timeline(gpnpu, run):
    """The figure that the window shows, to learn where things are."""
    gpnpu("plot", "--kind", "timeline", "-o", "t.svg", "--size", f"{WIDTH}x{HEIGHT}")
    return Svg(gpnpu.folder / "t.svg")


def test_zoom_and_pan(window, run, timeline):
    total = run["metrics"]["cycles"]
    lane = timeline.outlines("lane")[0]
    left, width = lane[:, 0].min(), np.ptp(lane[:, 0])
    window.expect_cycles(0, total)
    window.do("mousemove", 700, 300, "click", "--repeat", 2, "--delay", 20, 4)
    length = total / 1.5**2
    first = (700 - left) / width * (total - length)
    window.expect_cycles(first, first + length)
    window.do("mousedown", 1, "mousemove", 800, 300, "mouseup", 1)
    first -= 100 / width * length
    window.expect_cycles(first, first + length)
    window.do("key", "Left")
    window.expect_cycles(first - length / 10, first + length * 0.9)
    window.do("key", "--delay", 1, *["Right"] * 20)
    window.expect_cycles(total - length, total)
    window.do("key", "0")
    window.expect_cycles(0, total)
    window.do("key", "equal")
    window.expect_cycles(total / 6, total * 5 / 6)
    window.do("key", "minus", "minus")
    window.expect_cycles(0, total)
    window.do("key", "q")
    assert window.process.wait(30) == 0


def test_hovering_shows_the_region(window, timeline):
    window.do("mousemove", 5, 5)
    eventually(lambda: "," not in window.title())
    bare = window.screen()
    for name, box in zip(NAMES, timeline.outlines("region")[1:], strict=False):
        x, y = map(int, box.mean(axis=0))
        window.do("mousemove", x, y)
        eventually(lambda name=name: window.title().endswith(f", in {name}"))
        assert np.count_nonzero(window.screen() != bare) > 5000
    window.do("mousemove", 5, 5)
    eventually(lambda: np.array_equal(window.screen(), bare))


def test_saving_gives_what_is_shown_and_replaces_nothing(gpnpu, window):
    paths = [gpnpu.folder / f"timeline{suffix}.png" for suffix in ("", "-2", "-3")]
    window.do("mousemove", 400, 300, "key", "s", "equal", "s")
    eventually(paths[1].exists)
    gpnpu("plot", "--kind", "timeline", "-o", "whole.png", "--size", f"{WIDTH}x{HEIGHT}")
    assert paths[0].read_bytes() == (gpnpu.folder / "whole.png").read_bytes()
    assert paths[1].read_bytes() != paths[0].read_bytes()
    window.do("windowsize", "--sync", window.id, 640, 400, "key", "s")
    eventually(paths[2].exists)
    assert struct.unpack(">II", paths[2].read_bytes()[16:24]) == (640, 400)


def test_without_a_display_it_points_to_plot(gpnpu, run):
    message = gpnpu("view", status=2, env={"DISPLAY": "", "WAYLAND_DISPLAY": ""}).stderr
    assert "no display" in message
    assert "gpnpu plot" in message


def test_without_sdl_it_points_to_plot_which_works(gpnpu, run, display, tmp_path):
    shutil.copy(gpnpu.command.parent / ".libs" / "gpnpu-cairo.so", tmp_path)
    env = {**display, "GPNPU_MODULE_DIR": str(tmp_path)}
    message = gpnpu("view", status=2, env=env).stderr
    assert "SDL2" in message
    assert "gpnpu plot" in message
    gpnpu("plot", "-o", "a.svg", env=env)
    assert set(Svg(tmp_path / "a.svg").texts("region")) > set(NAMES)
