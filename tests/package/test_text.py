"""Text files read the same in each encoding that an editor or a spreadsheet saves."""

import pytest

from autoschedule.text import read_text

WESTERN = ["plain", "Müller\u2019s", "a€a", "Éhööa"]
OTHERS = ["カ딜ケ", "ba→", "Гира"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *((encoding, WESTERN + OTHERS) for encoding in ("utf-8", "utf-8-sig", "utf-16")),
        ("cp1252", WESTERN),
    ],
)
def test_a_few_letters_past_ascii_survive(tmp_path, encoding, names):
    for name in names:
        text = f'base = "h100"\r\nname = "{name}"\r\n'
        (tmp_path / "file").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "file") == text
