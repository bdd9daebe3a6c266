"""issue.md, and report.html as headless Chromium reads it."""

import ctypes
import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest

MARKUP = "</pre></text><img src=x onerror=alert(1)> &lt; \"'\\N ```` é"
VALUE = {"dtype": "float32", "shape": [2, 3]}
ORIGIN = {
    "stack": [{"file": "/home/ada/<b>net.py", "line": 41, "function": "forward", "code": f"f(x) # {MARKUP}"}],
    "modules": [{"path": f"blocks.{MARKUP}", "class": "<i>"}],
}
CASE = {
    "format": 1,
    "settings": {"backend": "inductor"},
    "graph": {
        "inputs": [{"name": "x", "value": VALUE | {"fill": 1}}],
        "ops": [
            {"name": "erf", "target": "torch.erf", "args": [{"node": "x"}], "value": VALUE, "origin": 0},
            {"name": "add", "target": "torch.ops.aten.add.Tensor", "args": [{"node": "erf"}, {"node": "x"}]},
        ],
        "outputs": [{"node": "add"}],
    },
    "origins": [ORIGIN],
}
DIFFERENCE = {
    **{"what": "output", "path": [0], "wrong": 2, "worst": 4, "sample_start": 0, "rtol": 1e-4, "atol": 0},
    "expected": VALUE | {"sample": [1.0, 2.0, {"float": "nan"}, 4.0, {"float": "inf"}, 6.0]},
    "actual": VALUE | {"sample": [1.00001, 2.5, {"float": "nan"}, 4.0, 5.0, 6.0]},
}
RESULT = {
    **{"status": "reduced", "ops_before": 300, "ops_after": 2, "queries": 9, "seconds": 20.0},
    "failure": {"kind": "wrong-result", "message": MARKUP, "difference": DIFFERENCE},
    "blame": {"kernel": "cpp_<u>", "source": f"#include <vector> // {MARKUP}"},
    "history": [[5.0, 300], [10.0, 30], [15.0, 2]],
    "versions": {"torch": "2.13.0", "python": "3.11.7"},
}


def write_reports(folder, result):
    import internal

    texts = [(text, ctypes.c_size_t(len(text))) for text in map(json.dumps, (CASE, result))]
    case = internal.call("gnaw_case_parse", *texts[0], folder)
    internal.call(
        "gnaw_report_write", case, internal.call("gnaw_json_parse", *texts[1]), f"{folder}/repro.py", folder
    )


@pytest.fixture
def report(tmp_path):
    (tmp_path / "repro.py").write_text(f"import torch  # {MARKUP}\n")

    def write(**changes):
        write_reports(str(tmp_path), RESULT | changes)
        return (tmp_path / "issue.md").read_text(), (tmp_path / "report.html").read_text()

    return write


class Page(HTMLParser):
    """The elements, and the text of each section, after Chromium has parsed the file."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.text, self.section = [], {}, None
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        command = [
            "chromium",
            "--headless",
            "--no-sandbox",
            f"--user-data-dir={path.parent}/profile",
            *offline,
        ]
        done = subprocess.run([*command, "--dump-dom", path.as_uri()], capture_output=True, timeout=300)
        self.feed(done.stdout.decode())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self.section = dict(attributes)["id"] if tag == "section" else self.section

    def handle_data(self, data):
        self.text[self.section] = self.text.get(self.section, "") + data


def test_page_shows_markup_as_text_and_links_each_op(report, tmp_path):
    report()
    page = Page(tmp_path / "report.html")
    assert not {tag for tag, _ in page.elements} & {"img", "script", "link", "b", "i", "u"}
    for section in "failure", "kernel", "repro":
        assert MARKUP in page.text[section]
    assert f"<b>net.py:41, in blocks.{MARKUP}" in page.text["graph"]  # in the drawing
    assert f"~/<b>net.py:41 f(x) # {MARKUP}" in page.text["graph"]
    links = [
        value for _, given in page.elements for key, value in given.items() if re.search("href|src", key)
    ]
    assert links == [f"#{given['id']}" for tag, given in page.elements if tag == "tr" and "id" in given]
    assert len(links) == 2
    assert re.findall(r"(\[.*\]).*(wrong|worst)", page.text["values"]) == [
        ("[0, 1]", "wrong"),
        ("[1, 1]", "worst"),
    ]
    (line,) = (given["d"] for _, given in page.elements if given.get("id") == "ops-left")
    depths = [int(depth) for depth in re.findall(r"V(\d+)", line)]
    assert depths == sorted(set(depths)) and len(depths) == 3


def test_issue_has_the_fields_of_the_form(report):
    issue, _ = report()
    outside = re.sub(r"^(`{3,})\w*\n.*?\n\1$", "", issue, flags=re.MULTILINE | re.DOTALL)
    assert re.findall("### (.*)", outside) == ["Title", "Describe the bug", "Error logs", "Versions"]
    assert "img" not in outside and issue.count(MARKUP) == 3
    assert "\n[inductor] Wrong result in erf, add\n" in issue
    assert "| [0, 1] | 2 | 2.5 |\n| [1, 1] | inf | 5 |\n\n" in issue
    assert re.search(r"PyTorch: 2.13.0\n.*Processor: \S.*Vector ISA: \w", issue, re.DOTALL)


def test_long_error_keeps_its_ends_and_fits_the_form(report):
    message = "KeyError: " + "é" * 100_000 + " the end"
    issue, page = report(failure={"kind": "compile-error", "message": message}, blame={})
    assert f"[inductor] KeyError: {'é' * 70}... in erf, add" in issue
    assert "é the end" in issue and len(issue) < 65536
    assert 'id="values"' not in page and 'id="kernel"' not in page


def test_page_says_when_graphviz_is_missing(report, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    assert "apt-get install graphviz" in report()[1]


def test_neither_names_the_user(report, tmp_path):
    message = "g++ -I/data/Zoë L/env /tmp/torchinductor_zoe/k.cpp /scratch/zoe/x /home/ada/y: zoetrope"
    result = RESULT | {"failure": {"kind": "compile-error", "message": message}}
    # GLib reads the home folder once in a process.
    environment = os.environ | {"HOME": "/data/Zoë L/", "USER": "zoe"}
    subprocess.run([sys.executable, __file__, tmp_path, json.dumps(result)], env=environment, check=True)
    for name in "issue.md", "report.html":
        text = (tmp_path / name).read_text()
        assert "g++ -I~/env /tmp/torchinductor_user/k.cpp /scratch/user/x ~/y: zoetrope" in text
        assert not re.search(r"Zoë|zoe\b|\bada\b", text)


def test_the_pasted_repro_finds_modules_in_the_home_folder(report, tmp_path):
    (tmp_path / "repro.py").write_text('import sys\nsys.path[:0] = ["/home/ada/net"]\nprint(sys.path[0])\n')
    report()
    pasted = re.search(r"```python\n(.*?)```", (tmp_path / "issue.md").read_text(), re.DOTALL)[1]
    assert subprocess.check_output([sys.executable, "-c", pasted], env={"HOME": "/me"}) == b"/me/net\n"


if __name__ == "__main__":
    write_reports(sys.argv[1], json.loads(sys.argv[2]))
