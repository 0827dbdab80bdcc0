"""The README and the manual: their code runs, and their links lead somewhere.

A `python` block is run, a `stangen` block compiled, and a `py` block is a quotation of the source.
A `stan` block quotes the headline program.
"""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib
import pytest

import stangen
from stangen.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page):
    """Each fenced block's language and text, in order."""
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def run_commands(block):
    """Runs the block's stangen commands, and leaves the others (pip, make) alone."""
    for line in block.replace("\\\n", " ").splitlines():
        if line.startswith("stangen "):
            with pytest.raises(SystemExit) as ended:
                main(shlex.split(line, comments=True)[1:])
            assert not ended.value.code, line


@each_page
@pytest.mark.filterwarnings("ignore::stangen.StangenWarning")
def test_the_code_runs(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, block in blocks(page):
        assert language, f"a block of {page.name} names no language: python, stangen, sh or text"
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "stangen":
            assert "model {" in stangen.compile(block)
        elif language == "stan":
            assert block in stangen.compile("choice ~ bias + beta*logit(memory) + (1+beta|agent)")
        elif language == "sh":
            run_commands(block)


@each_page
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings
            ]


@pytest.mark.parametrize("name", ["architecture.md", "adding-a-family.md"])
def test_the_files_that_a_developers_page_names_exist(name):
    tops = (ROOT / top for top in ("src", "tests", "grammar", "templates"))
    sources = (p for top in tops for p in top.rglob("*.*") if "__pycache__" not in p.parts)
    paths = "".join(f"/{path.relative_to(ROOT).as_posix()}\n" for path in sources)
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs" / name).read_text("utf-8"))
    assert named
    assert [path for path in named if f"/{path}" not in paths] == []


def test_the_readme_leads_to_every_page():
    assert {*re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text("utf-8"))} == {
        page.name for page in PAGES[1:]
    }


def test_the_gallery_has_each_example_by_its_first_line():
    gallery = (ROOT / "docs" / "gallery.md").read_text("utf-8")
    assert dict(re.findall(r"/models/(\w+)\.stangen\) \| (.*) \|", gallery)) == {
        path.stem: path.read_text("utf-8").splitlines()[0].removeprefix("# ")
        for path in (ROOT / "examples" / "models").iterdir()
    }


def test_the_gallery_has_each_study():
    gallery = (ROOT / "docs" / "gallery.md").read_text("utf-8")
    scripts = {path.stem for path in (ROOT / "examples").glob("*.py")}
    assert {*re.findall(r"/examples/(\w+)\.py\)", gallery)} == scripts - {"pennies"}
