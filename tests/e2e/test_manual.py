"""Runs what the manual shows, and checks what it refers to. docs/development.md has the rules."""

import contextlib
import functools
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from gpnpu import _native
from serving import Server
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SERVE = re.compile(r"gpnpu serve --listen (127\.0\.0\.1:\d+) &\n")
OPTION = re.compile(r"(?<![\w=-])--[a-z][a-z0-9-]*")
# A kernel's cycles and addresses depend on the compiler. The manual shows Debian 12's.
SHOWN_CLANG = "14"
PASS_OPTIONS_ON = {"cc", "as", "ld"}
# A sanitized library links only with the compiler that CC names.
SHELL_PRELUDE = 'set -euo pipefail; cc() { command ${CC:-cc} "$@"; }\n'


@dataclass
class Block:
    language: str
    text: str
    place: str
    file: str | None
    not_run: bool


def blocks_of(page):
    source = page.read_text()
    for match in BLOCK.finditer(source):
        before = source[: match.start()]
        file = re.search(r"`([\w./-]+\.\w+)`:\s*\Z", before)
        not_run = re.search(r"<!-- not run: .+ -->\s*\Z", before)
        line = before.count("\n") + 1
        yield Block(match[1], match[2], f"{page.name}:{line}", file and file[1], bool(not_run))


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def spans_of(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose_of(page))]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def shows(expected, printed):
    """`...` stands for any text within a line, and alone on a line for any lines."""
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + " *\n"
        for line in expected.splitlines()
    )
    return re.fullmatch(pattern, printed) is not None


class Reader:
    """Follows one page in a folder that has what a built checkout has."""

    def __init__(self, gpnpu, servers):
        self.gpnpu, self.folder, self.servers = gpnpu, gpnpu.folder, servers
        self.names = {"__name__": "__main__"}
        self.addresses = {}
        for name in ("chips", "examples", "traces"):
            shutil.copytree(ROOT / name, self.folder / name)
        (self.folder / "include").symlink_to(ROOT / "include")
        (self.folder / "build").symlink_to(gpnpu.command.parent)
        libraries = _native.LIBRARY.parent
        (self.folder / "gpnpu.pc").write_text(
            f"Name: gpnpu\nDescription: The build\nVersion: 0\nCflags: -I{ROOT}/include\n"
            f"Libs: -L{libraries} -Wl,-rpath,{libraries} -lgpnpu\n"
        )
        path = [gpnpu.command.parent, Path(sys.executable).parent, os.environ["PATH"]]
        self.env = gpnpu.env | {
            "PATH": os.pathsep.join(map(str, path)),
            "PYTHONPATH": str(ROOT / "python"),
            "PKG_CONFIG_PATH": str(self.folder),
            "GPNPU": str(gpnpu.command),
        }

    def with_real_addresses(self, text):
        for shown, real in self.addresses.items():
            text = text.replace(shown, real)
        return text

    def sh(self, block):
        if serve := SERVE.fullmatch(block.text):
            server = Server(self.gpnpu, self.folder / "server.log")
            self.servers.callback(server.stop)
            self.addresses[serve[1]] = server.address
            return ""
        done = subprocess.run(
            ["bash", "-c", SHELL_PRELUDE + self.with_real_addresses(block.text)],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, f"{block.place} failed:\n{done.stdout}"
        return done.stdout

    def python(self, block):
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(self.with_real_addresses(block.text), block.place, "exec"), self.names)
        return printed.getvalue()


def is_excerpt(block):
    return block.file and "/" in block.file


def runs(block):
    return block.language in ("sh", "python") and not (block.not_run or block.file)


def has_the_shown_clang():
    clang = os.environ.get("GPNPU_CLANG", "clang")
    version = subprocess.check_output([clang, "-dumpversion"], text=True)
    return version.partition(".")[0] == SHOWN_CLANG


@each([page for page in PAGES if any(map(runs, blocks_of(page)))])
def test_the_examples_run_and_print_what_is_shown(page, device, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", device.env["XDG_CACHE_HOME"])
    blocks = list(blocks_of(page))
    comparable = not any(block.language == "c" for block in blocks) or has_the_shown_clang()
    with contextlib.ExitStack() as servers:
        reader = Reader(device, servers)
        printed = ""
        for block in blocks:
            if runs(block):
                printed = getattr(reader, block.language)(block)
            elif block.language == "output" and comparable:
                assert shows(block.text, printed), f"{block.place} should show:\n{printed}"
            elif block.file and not is_excerpt(block):
                (reader.folder / block.file).write_text(block.text)


@each(PAGES)
def test_no_block_goes_unchecked(page):
    assert not re.search(r"\n\n {4}\S", prose_of(page)), "fence the indented block"
    assert "```" not in prose_of(page), "a fence starts a line, with only a language after it"
    blocks = list(blocks_of(page))
    for number, block in enumerate(blocks):
        if is_excerpt(block):
            source = "".join((ROOT / block.file).read_text().split())
            assert "".join(block.text.split()) in source, f"{block.place} is not in {block.file}"
        elif block.file:
            users = (later.text for later in blocks[number + 1 :] if runs(later))
            assert any(block.file in text for text in users), f"nothing uses {block.place}"
        elif block.language == "output":
            assert runs(blocks[number - 1]), f"{block.place} follows no command"
        elif block.not_run and block.language == "python":
            compile(block.text, block.place, "exec")
        elif runs(block):
            assert SERVE.fullmatch(block.text) or not re.search("serve |--tracker", block.text)
        else:
            assert block.not_run or block.language == "text", f"{block.place} needs a file's name"


@pytest.fixture(scope="module")
def options(session_gpnpu):
    """Each command's long options."""
    overview = session_gpnpu("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    listed = re.compile(r"^ +(?:-\w, )?(--[\w-]+)", re.MULTILINE)
    return {
        name: {"--help", *listed.findall(session_gpnpu(name, "--help").stdout)}
        for name in re.findall(r"^  (\w+)", overview, re.MULTILINE)
    }


@each(PAGES)
def test_commands_have_the_options_that_are_shown(page, options):
    scripts = [block.text for block in blocks_of(page) if block.language == "sh"]
    lines = re.sub("#.*", "", "".join(scripts)).replace("\\\n", " ").splitlines()
    for line in lines + spans_of(page):
        for name, rest in re.findall(r"(?:^|[ /])gpnpu ([a-z]+)\b([^|;&]*)", line):
            assert name in options, line
            words = [word.partition("=")[0] for word in shlex.split(rest)]
            shown = {word for word in words if OPTION.fullmatch(word)}
            assert name in PASS_OPTIONS_ON or shown <= options[name], line


@functools.cache
def sources():
    """The project's text files, but for the manual and what a build makes."""
    folders = [path.parent for path in ROOT.glob("*/local.mk")]
    folders += [ROOT / name for name in ("compiler", "examples", "python", "scripts", "tests")]
    suffixes = {".c", ".h", ".def", ".mk", ".py", ".sh"}
    paths = [path for folder in folders for path in folder.rglob("*") if path.suffix in suffixes]
    return {path: path.read_text() for path in [*paths, ROOT / "configure.ac"]}


@each(PAGES)
def test_the_options_and_files_that_are_named_exist(page, options):
    tools = [text for path, text in sources().items() if path.parent in (ROOT, ROOT / "scripts")]
    known = {"--version", "--table", "--prefix"}.union(*options.values())
    known.update(OPTION.findall("".join(tools)))
    folders = {path.relative_to(ROOT).parts[0] for path in sources()} | {"chips", "docs", "traces"}
    for span in spans_of(page):
        word = re.split("[ =]", span)[0]
        if OPTION.fullmatch(word) and not word.startswith("--without-"):
            assert word in known, span
        elif "/" in word and word.partition("/")[0] in folders:
            pattern = word.replace("NAME", "*").rstrip("/")
            assert any(ROOT.glob(pattern)) or (ROOT / f"{word}.c").exists(), span


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each(PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub("`[^`]+`", "", prose_of(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/(.*?)\)", PAGES[0].read_text().partition("## Manual")[2])
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_the_pages_that_the_code_names_exist():
    for path, text in sources().items():
        for name in re.findall(r"\bdocs/[\w-]+\.md", text):
            assert (ROOT / name).exists(), f"{path} names {name}"


def test_the_comparison_with_whole_chips_is_current(gpnpu):
    page = (ROOT / "docs/power.md").read_text()
    run = re.search(r"gpnpu (run zoo:resnet50 .*) \\", page)[1].split()
    rows = re.findall(r"^\|[^|]+\| `(--.*?)` \|(.*)\|$", page, re.MULTILINE)
    assert len(rows) == 4
    components = re.findall(r"^\| (`[`\w, ]+`) \|((?: \d\.\d\d \|){4})$", page, re.MULTILINE)
    assert len(components) == 4
    for column, (options, cells) in enumerate(rows):
        report = gpnpu.json(*run, *options.split())
        metrics = report["metrics"]
        for names, shown in components:
            mj = sum(report["energy_breakdown_mj"][name] for name in re.findall(r"\w+", names))
            assert float(shown.split("|")[column]) == pytest.approx(mj, rel=0.05), names
        ours = cells.replace(",", "").split("|")[1::2]
        for shown, key in zip(ours, ("fps", "chip_power_mw", "area_mm2"), strict=True):
            assert float(shown) == round(metrics[key], 1 if "." in shown else 0)


def test_a_changed_figure_is_noticed():
    printed = "Run 1\n  164,451 cycles\n  1.266 mJ\n"
    assert shows("...\n  164,... cycles\n...\n", printed)
    assert not shows("...\n  164,452 cycles\n...\n", printed)
    assert not shows("Run ...\n  1.266 mJ\n", printed)
    assert not shows("Run 1\n", printed)
