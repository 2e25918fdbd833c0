"""Models with chosen region names, stores of many runs, and readers of their figures."""

import html
import itertools
import re
import sqlite3
import subprocess
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

AWKWARD_NAMES = [
    "/model/encoder/layers.11/" + "self_attention/" * 12 + "MatMul",
    "卷积层第一阶段の畳み込み",
    "свёртка_Συνέλιξη",
    "طبقة_שכבה",
    '<script>&amp;"]]></text>',
    "bell\a\x1b[31m\n\uffff%s%n",
]


def save_chain(path, names):
    """A chain of convolutions of several widths, each of which becomes a region of that name."""
    widths = [(4, 24, 8, 48, 16)[index * 7 % 11 % 5] for index in range(len(names) + 1)]
    nodes, weights = [], []
    for index, name in enumerate(names):
        shape = (widths[index + 1], widths[index], 1, 1)
        weights.append(numpy_helper.from_array(np.full(shape, 0.01, np.float32), f"w{index}"))
        nodes.append(helper.make_node("Conv", [f"t{index}", f"w{index}"], [f"t{index + 1}"], name))
    first, last = (
        helper.make_tensor_value_info(f"t{index}", TensorProto.FLOAT, [1, widths[index], 32, 32])
        for index in (0, len(names))
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def awkward_names(count):
    return [f"{name}{index}" for index, name in zip(range(count), itertools.cycle(AWKWARD_NAMES))]


def add_summaries(store, changes):
    """Adds a copy of run 1's summary for each dict of changed columns: quicker than simulating."""
    with closing(sqlite3.connect(store)) as db, db:
        cursor = db.execute("SELECT * FROM run_data WHERE id = 1")
        first = dict(
            zip([column[0] for column in cursor.description], cursor.fetchone(), strict=True)
        )
        rows = [list({**first, "id": None, **change}.values()) for change in changes]
        db.executemany(f"INSERT INTO run_data VALUES ({','.join('?' * len(first))})", rows)


def add_thousand(store, tag):
    """Ten OCM sizes by ten read by ten write bandwidths, with figures of a plausible shape."""
    add_summaries(
        store,
        (
            {
                "tag": tag,
                "ocm_bytes": 2**18 << size,
                "ext_rd_bw_gbps": read,
                "ext_wr_bw_gbps": write,
                "area_mm2": 4 + 2**size / 12,
                "power_mw": 500 + 40 * read + 9 * write + 2**size,
                "fps": 1000 / (0.07 + (11 + 20 / 2**size) / read + 20 / 2**size / write),
            }
            for size in range(10)
            for read in range(16, 176, 16)
            for write in range(16, 176, 16)
        ),
    )


class Svg:
    """Finds shapes by their class."""

    def __init__(self, path):
        self.root = ElementTree.parse(path).getroot()

    def find(self, role, *tags):
        return [e for e in self.root if e.get("class") == role and e.tag.split("}")[1] in tags]

    def texts(self, role):
        return [element.text for element in self.find(role, "text")]

    def outlines(self, role, tags=("polygon", "polyline")):
        """An array of (x, y) for each."""
        return [
            np.array([point.split(",") for point in element.get("points").split()], float)
            for element in self.find(role, *tags)
        ]

    def circles(self, role):
        return np.array([(e.get("cx"), e.get("cy")) for e in self.find(role, "circle")], float)

    def reader(self, axis, panel=0, log=False):
        """Turns places into values as a person would: from the labels at a panel's grid lines."""
        ticks, frames = [], 0
        for element in self.root:
            frames += element.get("class") == "frame"
            if frames == panel and element.get("class") == f"{axis}-grid":
                place = float(element.get("points").split()[0].split(",")["xy".index(axis)])
            if frames == panel and element.get("class") == f"{axis}-tick":
                ticks.append((place, float(element.text.replace("k", "e3").replace("M", "e6"))))
        places, values = np.array(ticks).T
        line = np.polynomial.Polynomial.fit(places, np.log(values) if log else values, 1)
        read = (lambda at: np.exp(line(at))) if log else line
        np.testing.assert_allclose(read(places), values, rtol=2e-3, atol=1e-3 * values.max())
        return read


def pdf_words(path):
    """The page's size, and each word with its box, as Poppler reads them."""
    done = subprocess.run(["pdftotext", "-bbox", path, "-"], capture_output=True, check=True)
    page = done.stdout.decode()
    size = re.search(r'<page width="(.*?)" height="(.*?)"', page).groups()
    words = re.findall(r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)</word>', page)
    boxes = np.array([word[:4] for word in words], float)
    return np.array(size, float), [html.unescape(word[4]) for word in words], boxes


def assert_legible(path):
    """No word of a PDF leaves the page or meets another."""
    size, words, boxes = pdf_words(path)
    assert len(words) > 8
    low, high = boxes[:, :2], boxes[:, 2:]
    assert not [words[i] for i in np.flatnonzero(((low < 0) | (high > size)).any(axis=1))]
    # A word's box holds the font's leading too.
    slack = 0.1 * (high - low).min(axis=1, keepdims=True)
    low, high = low + slack, high - slack
    meet = ((low[:, None] < high[None]) & (low[None] < high[:, None])).all(axis=2)
    assert not [(words[i], words[j]) for i, j in np.argwhere(np.triu(meet, 1))]
