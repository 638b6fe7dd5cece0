"""Running the project's programs as a user does."""

import subprocess

from wick_api import BUILD


def run_example(name, *arguments, cwd):
    command = [BUILD / "examples" / name, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, errors="replace", check=False
    )


def output_of_example(name, *arguments, cwd):
    result = run_example(name, *arguments, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result.stdout
