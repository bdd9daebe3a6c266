import importlib.metadata
import json
import pty
import re
import shlex
import subprocess

import pytest
from conftest import GNAW, write_case

COMMANDS = ["run", "reduce", "check", "triage", "trace", "diff", "export", "show"]


def test_help_lists_the_commands(gnaw):
    assert re.findall(r"^  (\w+)  ", gnaw("--help").stdout, re.MULTILINE) == COMMANDS
    assert gnaw("-h").stdout == gnaw("help").stdout == gnaw(status=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_of_a_command_has_examples_that_it_takes(gnaw, command):
    text = gnaw(command, "--help").stdout
    assert text == gnaw("help", command).stdout
    assert all(option in text for option in ("--quiet", "--json"))
    examples = re.findall(rf"^  gnaw ({command} .*)", text.partition("Examples:")[2], re.MULTILINE)
    assert examples
    for example in examples:
        if " -m " not in example and "--ray" not in example:  # the others get as far as their file
            run = gnaw(*shlex.split(example, comments=True), status=2)
            assert re.search("No such file|not found", run.stdout if command == "triage" else run.stderr)


def test_version(gnaw):
    assert gnaw("--version").stdout == f"gnaw {importlib.metadata.version('gnaw')}\n"


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("redcue", "'reduce'"),
        ("RUN", "'run'"),
        ("chek", "'check'"),
        ("exprot", "'export'"),
        ("train.py", "'gnaw run train.py'"),
        ("--quiet", "after the command"),
        ("frobnicate", "see gnaw --help"),
    ],
)
def test_mistyped_command(gnaw, typed, advice):
    assert advice in gnaw(typed, status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --jbos 2 x.py", "--jbos; see gnaw run --help"),
        ("run", "name a script"),
        ("check a b", "usage: gnaw check"),
        ("reduce", "usage: gnaw reduce"),
        ("reduce -j0 a", "-j takes a number"),
        ("reduce --max-time=-1 a", "--max-time takes a number"),
        ("reduce --memory-limit lots a", "such as 512M"),
        ("reduce --export onnx a", "one of stablehlo"),
    ],
)
def test_bad_usage(gnaw, words, message):
    done = gnaw(*words.split(), status=2)
    assert message in done.stderr and not done.stdout


ONES = {"name": "ones", "target": "torch.ones", "args": [1]}


@pytest.mark.slow
def test_colour_is_for_a_terminal_without_no_color(tmp_path, monkeypatch):
    write_case(tmp_path, [], [ONES])
    monkeypatch.setenv("TERM", "xterm")

    def on_terminal(no_color):
        monkeypatch.setenv("NO_COLOR", no_color)
        screen, terminal = pty.openpty()
        with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as output:
            subprocess.run([GNAW, "check", "--test", "true", tmp_path], stdout=output, timeout=900)
            return shown.read(4096)

    assert b"\033[1mruntime-error\033[0m: " in on_terminal("")
    assert on_terminal("1").startswith(b"runtime-error: ")


def test_output_that_cannot_be_written(tmp_path):
    write_case(tmp_path, [], [ONES])
    with open("/dev/full", "w") as full:
        done = subprocess.run([GNAW, "show", tmp_path], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 3 and "cannot write the output" in done.stderr


@pytest.mark.slow
def test_variables_of_inductor_reach_a_saved_case(gnaw, tmp_path, monkeypatch):
    write_case(tmp_path, [], [ONES])
    monkeypatch.setenv("TORCHINDUCTOR_FREEZING", "1")
    gnaw("check", "--test", """sh -c 'grep -q config.freezing "$0/case.json"' """, tmp_path, status=1)


@pytest.mark.slow
def test_export_takes_on_the_settings_of_the_case(gnaw, tmp_path):
    write_case(tmp_path, [], [ONES], default_dtype="float64")
    gnaw("export", tmp_path, "--to", "hlo-text", "-o", "ones.hlo")
    assert "f64[1]" in (tmp_path / "ones.hlo").read_text()


@pytest.mark.slow
def test_the_first_input_that_fails_is_reduced(gnaw, tmp_path):
    write_case(tmp_path / "good", [], [ONES])
    write_case(tmp_path / "bad", [], [ONES | {"target": "torch.zeros"}])
    test = "--test", "sh -c 'grep -q torch.zeros \"$0/case.json\" && echo >> failures'"
    gnaw("reduce", *test, "bad", "-o", "alone", "-j", 1)
    alone = (tmp_path / "failures").read_text()
    done = gnaw("reduce", *test, "--json", "absent", "good", "bad", "good", "-j", 1)
    assert (tmp_path / "failures").read_text() == 2 * alone
    assert [op["target"] for op in json.loads(done.stdout)["ops"]] == ["torch.zeros"]
    assert "skipping absent" in done.stderr
    assert "cannot read absent" in gnaw("reduce", *test, "absent", "good", status=2).stderr.splitlines()[-1]
