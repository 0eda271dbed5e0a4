import json

import pytest

from pycit.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder. Return its result, or None if it failed, and its messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([*arguments, "--seed", "0", "--format", "json"])
        out, err = capsys.readouterr()
        assert status == (0 if out else 2)
        return json.loads(out) if out else None, err

    return run
