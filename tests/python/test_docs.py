"""Runs the examples of README.md and docs/*.md.

A page's fenced blocks run in order, in a folder of their own that holds a copy of examples/ and bench/.

- A block whose first line is a comment with just a file name, such as `# model.py`, is saved as that file.
- Any other `python` block is run as a script, and has to end normally.
- In a `console` block, each line that starts with `$ ` is run by bash. The lines below it have to appear in
  its output, in that order. There `...` stands for any text, such as a time. The command has to
  exit with 0, or with the status that it names in a comment: `$ gnaw check case  # exits with 1`.
- Other blocks (`sh`, `text`, `json`) are not run. They are for synopses, formats and installing.

Wherever a page has `gnaw COMMAND --option`, the command has to have that option.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run(words, folder, status=0):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        words,
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == status, f"{words[-1]}\n{done.stdout}"
    return done.stdout


def assert_shows(output, shown):
    def lines_of(text):
        return [" ".join(line.split()) for line in text.splitlines()]

    lines = iter(lines_of(output))
    for wanted in lines_of(shown):
        pattern = ".*".join(re.escape(part.strip()) for part in wanted.split("..."))
        found = wanted in ("", "...") or any(re.fullmatch(pattern, line) for line in lines)
        assert found, f"{wanted!r} is not in\n{output}"


def run_examples(text, folder):
    for language, block in BLOCK.findall(text):
        if file := re.match(r"# ([\w-]+\.\w+)\n", block):
            (folder / file[1]).write_text(block)
        elif language == "python":
            (folder / "example.py").write_text(block)
            run([sys.executable, "example.py"], folder)
        elif language == "console":
            for step in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                command, _, shown = step.partition("\n")
                status = re.search(r"# exits with (\d+)", command)
                assert_shows(run(["bash", "-c", command], folder, int(status[1]) if status else 0), shown)


def has_examples(page):
    return any(language in ("python", "console") for language, _ in BLOCK.findall(page.read_text()))


@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=lambda page: page.name)
def test_examples(page, tmp_path):
    lacks_bug = {
        "tracing.md": torch.__version__ >= "2.14",
        "workarounds.md": not torch.__version__.startswith("2.13"),
    }
    if lacks_bug.get(page.name):
        pytest.skip("this torch may lack the bug that the page shows")
    for folder in (*ROOT.glob("examples"), ROOT / "bench"):
        shutil.copytree(folder, tmp_path / folder.name)
    run_examples(page.read_text(), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_options_and_links_exist(page, gnaw):
    text = page.read_text()
    commands = "|".join(re.findall(r"^  (\w+)  ", gnaw("--help").stdout, re.MULTILINE))
    for command, rest in re.findall(rf"\bgnaw ({commands}) ([^`\n|]*)", text):
        own = re.split(r"\.py\b|-m ", rest)[0] if command in ("run", "trace") else rest
        offered = re.findall(r"--[\w-]+", gnaw(command, "--help").stdout)
        assert set(re.findall(r"--[\w-]+", own)) <= set(offered), f"gnaw {command} {rest}"
    for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", BLOCK.sub("", text)):
        assert (page.parent / target).exists()


def test_an_example_that_has_gone_stale_is_noticed(tmp_path):
    run_examples("```console\n$ echo took 12 s in all\ntook ... s ...\n```\n", tmp_path)
    for stale in "$ echo 1 op\n2 op", "$ echo one; echo two\ntwo\none", "$ false", "$ true  # exits with 1":
        with pytest.raises(AssertionError):
            run_examples(f"```console\n{stale}\n```\n", tmp_path)
