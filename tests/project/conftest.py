import shlex

import pytest

from sigma.cli import main


@pytest.fixture
def shell(capsys, tmp_path, monkeypatch):
    """Moves to a scratch folder, and gives a function that runs a `sigma ...` line and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")

    def run(line):
        program, *arguments = shlex.split(line, comments=True)
        assert program == "sigma", f"only sigma commands are run: {line}"
        capsys.readouterr()
        with pytest.raises(SystemExit) as finished:
            main(arguments)
        printed = capsys.readouterr()
        assert not finished.value.code, f"{line}\n{printed.out}{printed.err}"
        return printed.out

    return run
