"""Ctrl-C stops quietly, even where Python cannot catch it."""

import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )


def test_while_the_command_starts():
    with start("-X", "importtime", "-m", "pycit", "demo") as process:
        next(line for line in process.stderr if "numpy" in line)
        process.send_signal(signal.SIGINT)
        messages = [line for line in process.stderr if not line.startswith("import time:")]
    assert (process.returncode, messages) == (130, ["pycit: interrupted\n"])


_INSIDE_R = """
from pycit.r_compat._session import Code, call, r_version
version = r_version()
try:
    print("calling", flush=True)
    call(Code("function() {%s}"))
except KeyboardInterrupt:
    print(r_version() == version)
"""


@pytest.mark.parametrize("work", ["start <- proc.time()[3]; while (proc.time()[3] < start + 20) {}", "Sys.sleep(20)"])
def test_inside_r(work):
    pytest.importorskip("rpy2")
    with start("-c", _INSIDE_R % work) as process:
        process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=10) == ("True\n", "")
