"""Starts the JavaScript that this package carries, with the node on PATH."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

APP = Path(__file__).parent / "app"
EXIT_USAGE = 2


def main():
    _start(sys.argv[1:])


def finalize():
    """Meltano starts a utility with no arguments, so the subcommand needs an executable of its own."""
    _start(["finalize", *sys.argv[1:]])


def _start(arguments):
    manifest = json.loads((APP / "package.json").read_text(encoding="utf-8"))
    node = _find_node(oldest=manifest["engines"]["node"].removeprefix(">="))
    command = [node, str(APP / manifest["bin"]["target-scd"]), *arguments]
    if os.name == "nt":
        # There, exec ends this process at once and with success, which would pass for a finished load.
        sys.exit(subprocess.call(command))
    # Node takes over this process, so signals, pipes and the exit code need no forwarding.
    os.execv(node, command)


def _find_node(oldest):
    node = shutil.which("node")
    if node is None:
        _refuse(oldest, "there is no node on PATH")
    try:
        answer = subprocess.run([node, "--version"], stdin=subprocess.DEVNULL, capture_output=True).stdout
    except OSError as error:
        _refuse(oldest, f"{node} does not start ({error.strerror})")
    found = re.match(r"v(\d+\.\d+\.\d+)", answer.decode(errors="replace"))
    if found is None:
        _refuse(oldest, f"{node} --version printed no version")
    if _numbers(found[1]) < _numbers(oldest):
        _refuse(oldest, f"{node} is version {found[1]}")
    return node


def _numbers(version):
    return [int(part) for part in version.split(".")]


def _refuse(oldest, problem):
    remedy = "Install it from https://nodejs.org, and put it first on PATH."
    print(f"target-scd needs Node.js {oldest} or newer, but {problem}. {remedy}", file=sys.stderr)
    sys.exit(EXIT_USAGE)
