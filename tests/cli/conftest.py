import json
from pathlib import Path

import pytest

from rkhs_fast.cli import main
from rkhs_fast.cli.reading import read_tables
from rkhs_fast.cli.reading.table import ReadOptions
from rkhs_fast.cli.samples import Selection, prepare_samples


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write text or bytes to a file in the working folder, and return its name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="a.csv"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def prepare(save):
    """Turn the contents of a.csv, and perhaps b.csv, into samples."""

    def run(*contents, **selection):
        paths = list(map(save, contents, ["a.csv", "b.csv"]))
        tables = read_tables(paths, [ReadOptions()] * len(paths))
        return prepare_samples(tables, Selection(**selection))

    return run


class Command:
    """Runs the command in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def text(self, *arguments):
        code = main(arguments)
        output, errors = self._capsys.readouterr()
        assert (code, errors) == (0, "")
        return output

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"), parse_constant=pytest.fail)

    def error(self, *arguments, code=1):
        assert main(arguments) == code
        output, errors = self._capsys.readouterr()
        assert output == ""
        return errors


@pytest.fixture
def command(capsys):
    return Command(capsys)
