"""ungrain sends nothing, though its runtime would by default."""

import os
import subprocess
import sys

import pytest
from pictures import save

# Loaded by every Python process of the test, child processes too. It notes each use of a socket, and refuses it.
GUARD = """
import os, sys
def guard(event, arguments):
    if event.startswith(("socket.connect", "socket.send", "socket.gethost", "socket.getaddr", "urllib.")):
        with open(os.environ["NETWORK_LOG"], "a") as log:
            print(event, file=log)
        raise OSError("no network in this test")
sys.addaudithook(guard)
"""
LIBRARY = """
import sys, numpy, ungrain
ungrain.denoise(numpy.zeros((9, 9, 3), "u1"))
assert not {"torch", "openvino_telemetry", "openvino.tools.ovc"} & set(sys.modules)
"""


def traces(tmp_path, *arguments):
    """The uses of the network by a Python process, and what it left in a fresh home folder."""
    home, log = tmp_path / "home", tmp_path / "network.log"
    home.mkdir()
    log.touch()
    (tmp_path / "sitecustomize.py").write_text(GUARD)
    save(tmp_path / "a.jpg")
    environment = {"PATH": os.environ["PATH"], "HOME": home, "PYTHONPATH": tmp_path, "NETWORK_LOG": log}
    subprocess.run([sys.executable, *arguments], env=environment, cwd=tmp_path, check=True)
    return log.read_text(), list(home.iterdir())


@pytest.mark.parametrize("arguments", [("-c", LIBRARY), ("-m", "ungrain", "denoise", "a.jpg")])
def test_nothing_is_sent_or_stored(tmp_path, arguments):
    assert traces(tmp_path, *arguments) == ("", [])


def test_the_guard_sees_a_connection(tmp_path):
    attempt = "import socket, contextlib\nwith contextlib.suppress(OSError): socket.create_connection(('127.0.0.1', 9))"
    assert "socket" in traces(tmp_path, "-c", attempt)[0]
