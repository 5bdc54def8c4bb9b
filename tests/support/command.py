"""Runs the installed command."""

import subprocess
import sys
from pathlib import Path

from dart_vtg.settings import flag


def command_line(*arguments, **options):
    flags = [f"{flag(name)}={value}" for name, value in options.items() if value is not None]
    name, *rest = map(str, arguments)
    return [str(Path(sys.executable).with_name("dart-vtg")), name, *flags, *rest]


def run(*arguments, cwd=None, **options):
    return subprocess.run(
        command_line(*arguments, **options), capture_output=True, text=True, cwd=cwd
    )


def assert_refused(done, cause):
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    [line] = done.stderr.splitlines()
    assert line.startswith("error: ")
    assert cause in line
