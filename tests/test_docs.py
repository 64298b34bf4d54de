import re

import pytest

from stream.options import OPTIONS
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_python_examples_hold(code):
    assert "assert" in code
    exec(code, {})


def test_every_option_is_in_the_manual():
    page = (ROOT / "docs" / "settings.md").read_text()
    assert [name for name in OPTIONS if f"`--{name.replace('_', '-')}" not in page] == []


def test_links_lead_to_files():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text())]
    assert links
    assert [link for link in links if not link.exists()] == []
