"""However a run ends, the program gets to finish what it is writing."""

import os
import signal
import subprocess
import time

import programs
import pytest
from conftest import GNAW

SAVES = """
import signal, sys, time

def note(number, _):
    got.append(signal.Signals(number).name)

got = []
signal.signal(signal.SIGINT, note)
signal.signal(signal.SIGTERM, note)
print("training", flush=True)
while not got:
    time.sleep(0.01)
print("saving", flush=True)
time.sleep(float(sys.argv[1]))
open("checkpoint", "w").write(" ".join(got))
"""


def start(folder, *command):
    (folder / "train.py").write_text(SAVES)
    (folder / "train.sh").write_text('python3 train.py "$@"\necho done\n')
    process = subprocess.Popen(
        [GNAW, "run", "-j1", *command], cwd=folder, stdout=subprocess.PIPE, text=True, start_new_session=True
    )
    assert process.stdout.readline() == "training\n"
    return process


@pytest.mark.parametrize("program", ["train.py", "train.sh"])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_program_gets_the_signal_once_and_its_time(tmp_path, program, send, number):
    with start(tmp_path, program, "0.5") as process:
        send(process.pid, number)
        assert process.wait(60) == 130
    assert (tmp_path / "checkpoint").read_text() == number.name


def test_a_second_interrupt_kills_it(tmp_path):
    with start(tmp_path, "train.py", "600") as process:
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "saving\n"
        time.sleep(0.5)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stdout.read() == ""  # it ends once no process has the pipe open
    assert not (tmp_path / "checkpoint").exists()


def test_clean_up_after_the_first_failure_and_max_time_is_for_the_search(gnaw, tmp_path):
    source = """
    import threading, time

    def save():
        failed.wait()
        time.sleep(1)
        open("checkpoint", "w").write("complete")

    failed = threading.Event()
    threading.Thread(target=save).start()
    try:
        time.sleep(1)
        torch.compile(layers, backend=planted.wrong)(torch.randn(6, 40))
        print("went on")
    finally:
        failed.set()
    """
    done = gnaw("run", "--max-time", "0.5", programs.write(tmp_path, source))
    assert (tmp_path / "checkpoint").read_text() == "complete"
    assert "went on" not in done.stdout and "KeyboardInterrupt" not in done.stderr
    assert programs.result(tmp_path)["failure"]["kind"] == "wrong-result"
