"""Runs programs that use third-party libraries, which are installed into the cache on first use."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from servers.lab.programs import PEERS

PROGRAMS = Path(__file__).parent / "programs"
PYTHON_PACKAGES = ["celery[redis]>=5.5,<6", "rq>=2,<3", "django>=5.2,<6"]
NODE_PACKAGES = ["bullmq@5", "ioredis@5", "redis@5"]


def installed(name, packages, install):
    folder = PEERS / "applications" / name
    receipt = folder / "installed.txt"
    if not receipt.exists() or receipt.read_text() != " ".join(packages):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        subprocess.run([*install, str(folder), *packages], check=True)
        receipt.write_text(" ".join(packages))
    return folder


class Program:
    """A running program, which prints one line of JSON for each thing that it has to say."""

    def __init__(self, command, environment):
        self.process = subprocess.Popen(
            command, env=os.environ | environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def hear(self):
        line = self.process.stdout.readline()
        assert line, f"the program exited with status {self.process.wait()}"
        return json.loads(line)

    def proceed(self):
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()


@pytest.fixture
def start():
    """`start("job.py", argument, ...)` runs a Python or Node.js file of the `programs` folder."""
    programs = []

    def start_program(name, *arguments):
        if name.endswith(".py"):
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target"]
            runner, folder = sys.executable, installed("python", PYTHON_PACKAGES, pip)
            environment = {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
        else:
            npm = [
                "npm",
                "install",
                "--no-package-lock",
                "--ignore-scripts",
                "--silent",
                "--prefix",
            ]
            runner, folder = "node", installed("node", NODE_PACKAGES, npm)
            environment = {"NODE_PATH": str(folder / "node_modules")}
        programs.append(Program([runner, str(PROGRAMS / name), *map(str, arguments)], environment))
        return programs[-1]

    yield start_program
    for program in programs:
        with program.process:
            program.process.kill()
