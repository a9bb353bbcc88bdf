"""Every example in the README and the manual runs, and prints what the page shows."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from manual import ROOT, pages, refreshed

import steadyfit as sf

SHELL_BLOCK = re.compile(r"^```sh\n(.*?)^```", re.DOTALL | re.MULTILINE)
# A converged fit's violation is near rounding error, so its digits differ between machines.
ROUNDING = re.compile(r"(?<=Convergence  converged \(kkt )[^)]+")


def assert_current(page):
    text = page.read_text("utf-8")
    assert ROUNDING.sub("", refreshed(text, page.name)) == ROUNDING.sub("", text), (
        "If the new results are right, run `make examples`."
    )


@pytest.mark.parametrize("page", pages("README*.md"), ids=lambda page: page.name)
def test_readme_python_examples(page):
    assert_current(page)


@pytest.mark.parametrize("page", pages("docs/**/*.md"), ids=lambda page: page.name)
def test_manual_examples(page):
    assert_current(page)


def test_an_outdated_result_is_rewritten():
    page = "```python\nx = 2\n```\n\nSo:\n\n```text\nkept\n```\n\n```python\nprint(x + 1)\n```\n\n```text\n{}\n```\n"
    assert refreshed(page.format(4), "page") == page.format(3)


@pytest.mark.skipif(os.name != "posix", reason="The examples are for a POSIX shell.")
@pytest.mark.parametrize("page", sorted(ROOT.glob("README*.md")), ids=lambda page: page.name)
def test_readme_shell_examples(page, tmp_path):
    shutil.copytree(ROOT / "src/steadyfit/datasets", tmp_path / "src/steadyfit/datasets")
    chinese_names = {"Weight": "体重", "Time": "周龄", "Cu": "饲料", "Pig": "编号"}
    sf.load_example("dietox").rename(columns=chinese_names).to_csv(tmp_path / "数据.csv", index=False)
    environment = os.environ | {
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
        "PYTHONPATH": str(Path(sf.__file__).parents[1]),
    }
    commands = "".join(SHELL_BLOCK.findall(page.read_text("utf-8"))).replace("\\\n", "").splitlines()
    assert commands
    for command in commands:
        if command.startswith("make "):  # These set up an environment and run the tests, so CI runs them itself.
            assert command.split("#")[0].strip() in (ROOT / ".ci/run").read_text("utf-8").splitlines()
        else:
            subprocess.run(command, shell=True, check=True, cwd=tmp_path, env=environment)


def test_every_public_name_option_and_member_is_described():
    """By a docstring, from which the reference is generated, or on the reference page itself."""
    page = " ".join(re.findall(r"`[^`\n]+`", (ROOT / "docs/reference.md").read_text("utf-8")))
    undescribed = [name for name in dir(sf) if not getattr(sf, name).__doc__]
    for function in (sf.fit, sf.path):
        undescribed += [
            name for name in function.__kwdefaults__ if not re.search(rf"\b{name}\b", function.__doc__ + page)
        ]
    members = [name for name, member in vars(sf.Fit).items() if not name.startswith("_") and not member.__doc__]
    assert undescribed + [name for name in members if not re.search(rf"\b{name}\b", page)] == []
