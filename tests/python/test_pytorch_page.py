import re

from wick_api import ROOT


def test_every_name_on_the_page_is_in_the_headers():
    page = (ROOT / "docs/pytorch.md").read_text()
    headers = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
    names = set(re.findall(r"\b(?:wk_[a-z]\w*|WK_\w+)", page))
    for same_names in re.findall(r"^\| `[^|]*\.h` \|([^|]*)\|", page, re.M):
        names |= {f"wk_{name}" for name in re.findall(r"`([a-z]\w*)`", same_names)}
    names |= set(re.findall(r"`\.(\w+)", page))
    assert len(names) > 200
    assert names - set(re.findall(r"\w+", headers)) == set()
