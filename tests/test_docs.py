"""Runs the examples in the README and docs/ on synthetic data, and checks their links.

A page's `python` blocks and its `sh` lines that start with `emohevrdb` run in order, in one process
and an empty folder. A block directly below `<!-- not run: reason -->` is left out.
"""

import re
import shlex
from pathlib import Path

import pytest

PROJECT = Path(__file__).parent.parent
README = PROJECT / "README.md"
MANUAL = sorted((PROJECT / "docs").rglob("*.md"))
BLOCK = re.compile(r"(<!-- not run: .+? -->\n)?```(python|sh)\n((?s:.*?))```")


def script_of(page):
    steps = []
    for is_left_out, language, text in BLOCK.findall(page.read_text("utf-8")):
        if is_left_out:
            continue
        if language == "python":
            steps.append(text)
            continue
        for line in text.replace("\\\n", " ").splitlines():
            if line.startswith("emohevrdb "):
                command = ["-m", *shlex.split(line, comments=True)]
                steps.append(
                    f"import subprocess, sys; subprocess.check_call([sys.executable, *{command}])"
                )
    return "\n".join(steps)


def test_readme_examples_run(tiny_root, run_python, tmp_path):
    script = script_of(README).replace('"demo-data"', repr(str(tiny_root)))
    (tmp_path / "page.py").write_text(script)
    run_python("page.py", cwd=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(script_of, MANUAL)), ids=lambda page: page.name)
def test_examples_run(page, demo_root, other_root, run_python, tmp_path, request):
    script = script_of(page).replace("~/data/emohevrdb", str(demo_root))
    script = script.replace("~/data/affectnet", str(other_root))
    if "~/models" in script:
        script = script.replace("~/models", str(request.getfixturevalue("reference_dir")))
    (tmp_path / "page.py").write_text(script.replace("pretrained=True", "pretrained=False"))
    run_python("page.py", cwd=tmp_path, env={"EMOHEVRDB_ROOT": demo_root})


@pytest.mark.parametrize("page", [README, *MANUAL], ids=lambda page: str(page.relative_to(PROJECT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
