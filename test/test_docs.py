"""The manual's own snippets run, on small random models. Those that need a node are run in test/ros."""

import re
import shlex
from pathlib import Path

import pytest
from footage import picture
from inputs.samples import encoded
from inputs.writers import image, odometry, write_mcap
from PIL import Image

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = [line for snippet in snippets(page, "bash") for line in snippet.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("shallowstream ")]


@pytest.fixture
def patrol(tmp_path, monkeypatch, tiny_model, named_glance):
    """A working folder with the files that the manual speaks of."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("shallowstream_ros.engine.models.DEFAULT_MODEL", str(tiny_model))
    monkeypatch.setattr("shallowstream_ros.engine.models.DEFAULT_GLANCE_MODEL", str(named_glance))
    rows = []
    for second in range(1, 11):
        rows += [odometry(second, float(second)), image(second, data=encoded(picture(second), "PNG"))]
    write_mcap(tmp_path / "patrol.mcap", rows)
    Image.fromarray(picture(3)).save(tmp_path / "my_mug.jpg")


def test_the_commands_of_the_readme_and_the_library_page_run(patrol, run):
    typed = [words for page in (ROOT / "README.md", ROOT / "docs/library.md") for words in commands(page)]
    for words in typed:
        if words[0] not in ("doctor", "serve"):  # which would download the real models, and never end
            assert run(*words)
    assert Path("patrol.html").exists() and list(Path("evidence").iterdir())


def test_the_library_page_s_program_runs(patrol, capsys):
    (program,) = snippets(ROOT / "docs/library.md", "python")
    exec(program, {})
    assert re.match(r"(red|blue) Pose\(", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_that_a_page_shows_exists(page):
    from shallowstream_ros.cli.main import shallowstream

    for name, *arguments in commands(page):
        shallowstream.get_command(None, name).make_context(name, arguments)


def test_every_name_that_a_page_imports_exists():
    programs = [program for page in PAGES for program in snippets(page, "python")]
    imports = [line for program in programs for line in program.splitlines() if line.startswith("from ")]
    assert imports
    for line in imports:
        if ".ros." not in line:
            exec(line, {})
