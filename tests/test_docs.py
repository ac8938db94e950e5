"""Run the code in the manual and the examples, and check that the manual leaves nothing out."""

import doctest
import importlib
import re
import runpy
import sys
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import pytest
from matplotlib import pyplot

import mkl_cvx as mkl
from mkl_cvx.data.files.formats import READERS
from mkl_cvx.learn.machines import MACHINES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def _leave_no_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with patch.dict(READERS), patch.dict(MACHINES):
        yield
    pyplot.close("all")


def script(page):
    """The Python of a page as one script, with each line where it stands in the page."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        if block[1] == "python":
            code += "\n" * (text.count("\n", 0, block.start(2)) - code.count("\n")) + block[2]
    return code


def links(page):
    prose = re.sub("`[^`]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)


def anchors(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall("^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [page for page in PAGES if script(page)], ids=lambda p: p.name)
def test_python_in_the_manual(page, monkeypatch):
    main = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    exec(compile(script(page), page, "exec"), vars(main))


def test_examples_in_docstrings():
    sources = [p for p in ROOT.glob("mkl_cvx/**/*.py") if ">>> " in p.read_text(encoding="utf-8")]
    names = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in sources]
    results = [doctest.testmod(importlib.import_module(name), verbose=False) for name in names]
    assert sum(result.attempted for result in results) > 0
    assert not any(result.failed for result in results)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_examples(example, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_resolve(page):
    for path, anchor in links(page):
        target = page.parent / (path or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_index_lists_every_page():
    listed = {path for path, _ in links(ROOT / "docs/index.md")}
    assert listed == {page.name for page in PAGES} - {"README.md", "index.md"}


def test_the_reference_has_every_public_name():
    documented = runpy.run_path(str(ROOT / "docs/conf.py"))["API"]
    public = {f"mkl_cvx.{name}" for name in mkl.__all__ if callable(getattr(mkl, name))}
    assert public <= set(documented)
    assert [name for name, value in documented.items() if not value.__doc__] == []


def test_the_citation_names_this_version():
    assert f"\nversion: {mkl.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
