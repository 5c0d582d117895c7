import json

import pytest

from biasbreaker import output

HOSTILE = "[red]\x1b[2J\u202e\nJosé"


@pytest.mark.parametrize("options", [{}, {"style": "bold"}, {"indent": 2}])
def test_a_users_text_is_never_markup_or_an_escape(capsys, options):
    output.say(HOSTILE, **options)
    output.warn(HOSTILE)
    printed = capsys.readouterr()
    assert printed.out.lstrip() == printed.err == "[red]\\x1b[2J\\u202e\\nJosé\n"


def test_json_is_ascii_and_reads_back_whole(capsys):
    output.say_json({"name": HOSTILE})
    printed = capsys.readouterr().out
    assert printed.isascii()
    assert json.loads(printed) == {"name": HOSTILE}


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    def chunks():
        yield b"new"
        raise OSError("the source is gone")

    output.write(tmp_path / "out", [b"old"])
    with pytest.raises(OSError, match="gone"):
        output.write(tmp_path / "out", chunks())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
