import pytest
from hypothesis import settings

import ungrain
from ungrain.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def denoiser():
    return ungrain.Denoiser()


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `ungrain` in an empty folder, and gives its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
