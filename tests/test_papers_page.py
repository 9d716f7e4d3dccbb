import re
from pathlib import Path
from pkgutil import resolve_name


def test_every_name_on_the_page_exists():
    page = (Path(__file__).parents[1] / "docs" / "papers.md").read_text(encoding="utf-8")
    names = set(re.findall(r"`((?:osa|formulations)\.[\w.]+)`", page))
    assert len(names) > 30
    for name in names:
        assert resolve_name(name)
