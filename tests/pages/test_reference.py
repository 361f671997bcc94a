"""The operators' pages: their examples run, their markup parses, and their refusals happen."""

import builtins
import doctest
import inspect
import re
import subprocess
import sys
import textwrap
import xml.etree.ElementTree as ET

import pytest
from docutils import nodes
from docutils.core import publish_doctree
from docutils.parsers.rst import Directive, directives
from markdown_it import MarkdownIt

import restride as rs
from restride._dispatch.operators import OPERATORS
from restride._pages.reference import render
from restride._pages.reference.entry import entry_of
from restride._pages.reference.samples import sample_of
from restride._support.language import words_of

WORDS = words_of("restride._pages.reference")["operators"]
each_page = pytest.mark.parametrize(
    ("name", "lang"), [(name, lang) for name in OPERATORS for lang in ("en", "zh")]
)


class Function(Directive):
    """Stands for Sphinx's `py:function`."""

    required_arguments, final_argument_whitespace, has_content = 1, True, True

    def run(self):
        node = nodes.container()
        self.state.nested_parse(self.content, self.content_offset, node)
        return [node]


directives.register_directive("py:function", Function)


def parse_rst(text):
    return publish_doctree(text, settings_overrides={"halt_level": 2, "report_level": 5})


def run_session(text):
    test = doctest.DocTestParser().get_doctest(text, {}, "page", None, 0)
    report = []
    failed, tried = doctest.DocTestRunner().run(test, out=report.append)
    assert not failed, "".join(report)
    assert tried >= 4  # two imports, an input and a call


@each_page
def test_markdown_example_gives_what_the_page_says(files, name, lang):
    tokens = MarkdownIt().parse(files[f"{lang}/operators/{name}.md"])
    (session,) = [token.content for token in tokens if token.info == "pycon"]
    assert f"rs.{name}(" in session
    run_session(session)
    (image,) = [child for t in tokens for child in t.children or () if child.type == "image"]
    assert ET.fromstring(files[f"{lang}/operators/{image.attrs['src']}"]).tag.endswith("svg")


@each_page
def test_rst_parses_and_its_example_runs(files, name, lang):
    tree = parse_rst(files[f"{lang}/operators/restride.func_{name}.rst"])
    terms = [term.astext() for term in tree.findall(nodes.term)]
    assert (
        terms[:3]
        == {"en": ["Args:", "Returns:", "Raises:"], "zh": ["参数：", "返回：", "异常："]}[lang]
    )
    arguments = [
        node.astext() for node in next(tree.findall(nodes.definition)).findall(nodes.strong)
    ]
    assert arguments == list(inspect.signature(getattr(rs, name)).parameters)
    (session,) = tree.findall(nodes.doctest_block)
    run_session(session.astext())
    assert "`" not in tree.astext()


@pytest.mark.parametrize("name", WORDS)
def test_each_worded_refusal_happens_with_the_class_on_the_page(files, name):
    page = files[f"en/operators/{name}.md"]
    assert WORDS[name].get("parameters", {}).keys() <= set(re.findall(r"- \*\*(\w+)\*\* \(", page))
    for line, condition in WORDS[name].get("raises", ()):
        (kind,) = re.findall(rf"(?i)- \*\*(\w+)\*\* - {re.escape(condition.en)}\.", page)
        with pytest.raises(getattr(builtins, kind)):
            sample_of(name, line).run()


@pytest.mark.parametrize("name", WORDS)
def test_chinese_pages_have_no_english_sentence(files, name):
    page = files[f"zh/operators/{name}.md"]
    prose = re.sub(r"(?s)```.*?```|`.*?`|\(.*?\)", "", page)
    assert not re.search(r"[a-z]+ [a-z]+ [a-z]+", prose)


def test_a_docstring_stays_text():
    text = "Keeps <b>x</b> *and* |y| for name_ and [a](b), with`code`inside."
    entry = entry_of("flip", "en")._replace(prose=[text])
    html = MarkdownIt().render(render.markdown(entry, "en", "a.svg"))
    assert "Keeps &lt;b&gt;x&lt;/b&gt; *and* |y| for name_ and [a](b)" in html
    assert text.replace("`", "") in parse_rst(render.rst(entry, "en", "a.svg")).astext()


def test_a_new_operator_gets_its_page_from_its_definition_alone(tmp_path):
    script = '''
        import restride as rs
        from restride._cli import main
        from restride._dispatch.operators import view
        from restride._errors import ArgumentError
        from restride._ops.arguments import Int, axis_of

        @view
        def first_half(x, /, axis: Int = 0):
            """Keeps the first half of an axis.

            >>> rs.first_half(np.arange(4))
            array([0, 1])
            """
            axis = axis_of(axis, x.ndim)
            if x.shape[axis] % 2:
                raise ArgumentError("the axis has an odd length")
            return x.sliced(axis, 0, x.shape[axis] // 2)

        @view
        def undocumented(x, /, low: Int, high: Int, step: Int):
            return x.sliced(0, low, high - low)

        for module in rs, rs._ops:  # as their family's __all__ would
            module.first_half, module.undocumented = first_half, undocumented
        raise SystemExit(main(["pages", "first_half", "undocumented"]))
    '''
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], cwd=tmp_path, check=True)
    pages = {
        path.relative_to(tmp_path / "pages").as_posix(): path.read_text(encoding="utf-8")
        for path in tmp_path.glob("pages/*/operators/**/*.*")
    }
    for lang in ("en", "zh"):
        page = pages[f"{lang}/operators/first_half.md"]
        assert "Keeps the first half of an axis." in page
        assert ">>> rs.first_half(x)\narray([1, 2])\n" in page
        assert re.search(r"\*\*ValueError\*\*.*\(5,\).*odd length", page)
        assert re.search(r"\*\*IndexError\*\* - `axis`", page)
        assert f"{lang}/operators/images/first_half.svg" in pages
        assert "**high** (int)" in pages[f"{lang}/operators/undocumented.md"]
        for name in ("first_half", "undocumented"):
            parse_rst(pages[f"{lang}/operators/restride.func_{name}.rst"])
    assert "暂无中文译文" in pages["zh/operators/first_half.md"]
