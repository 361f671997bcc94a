"""MkDocs hooks: the manual links to the repository's examples, so the site carries them too."""

from pathlib import Path

from mkdocs.structure.files import File

EXAMPLES = Path(__file__).parents[1] / "examples"


def on_files(files, config):
    for path in sorted(EXAMPLES.glob("*.py")):
        files.append(File.generated(config, f"examples/{path.name}.txt", abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, **_):
    """As text files, which a browser shows rather than downloads."""
    for path in EXAMPLES.glob("*.py"):
        markdown = markdown.replace(f"../examples/{path.name})", f"examples/{path.name}.txt)")
    return markdown
