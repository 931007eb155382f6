import io
import json
import sys
from pathlib import Path

import pytest

from gyropt.cli import COMMANDS, run

EXPORT = Path(__file__).parents[2] / "examples" / "S01.csv"


@pytest.fixture(params=["cp1250", "cp932"])
def run_redirected(request, monkeypatch):
    """Run a command as Polish or Japanese Windows does with `> file`, and return its output."""

    def run_command(*arguments):
        streams = [io.TextIOWrapper(io.BytesIO(), request.param) for _ in range(2)]
        monkeypatch.setattr(sys, "stdout", streams[0])
        monkeypatch.setattr(sys, "stderr", streams[1])
        with pytest.raises(SystemExit) as exit_info:
            run([str(argument) for argument in arguments])
        for stream in streams:
            stream.seek(0)
        return exit_info.value.code, streams[0].read(), streams[1].read()

    return run_command


def test_help_is_encodable_in_legacy_code_pages(run_redirected):
    for command in COMMANDS:
        code, out, _ = run_redirected(command, "--help")
        assert code == 0 and command in out
        assert "\\u" not in out and "\\x" not in out


def test_missing_symbol_is_transliterated(run_redirected):
    code, out, err = run_redirected("curve", EXPORT)
    assert code == 0 and "MJ/m3" in out and "mm2" in err


def test_non_latin_name_is_escaped_losslessly(run_redirected, tmp_path):
    export = tmp_path / "시편ã.csv"
    export.write_bytes(EXPORT.read_bytes())
    assert "\\uc2dc\\ud3b8a" in run_redirected("curve", export)[1]
    document = json.loads(run_redirected("curve", export, "--json")[1])
    assert document["specimens"][0]["specimen"] == "시편ã"
