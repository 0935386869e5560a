"""What counts as prose. In each sample, every "mesage" is prose and every "recieve" is not."""

import ast
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pusu.spell.documents.document import read_document
from pusu.spell.formats import python, source_code

SAMPLES = {
    "a.md": """\
---
title: recieve
---
# The mesage

Read [the mesage](recieve.html), [the mesage][recieve], [recieve][] and [recieve], or `recieve`.
See [a mesage](recieve "The mesage"), [it](<a recieve b>), $a + recieve + b$, and pay $5 for a mesage or $6.
A _short mesage_ <a title="recieve it">with a mesage</a>. <!-- recieve -->

1. An item with a mesage

    Its second paragraph has a mesage too.

       Recieve this code

   ```sh
   recieve it
   ```

```{note}
A mesage in a note.
```

[recieve]: https://example.org/recieve
[other]:
  recieve
""",
    "a.rst": """\
.. _recieve:

The mesage
===========

See :ref:`recieve`, ``recieve``, recieve_, |recieve| and [recieve]_. A mesage::

    Recieve this code

.. code-block:: python
   :caption: recieve

   Recieve it

.. note:: The mesage starts here,
   and the mesage goes on.

.. figure:: a.png
   :name: recieve
   :figclass: recieve

   The mesage.

.. function:: recieve(it)

   Sends the mesage.

   :param recieve: The mesage.

.. a comment to recieve

>>> recieve
recieve

The last mesage.
""",
    "a.html": """\
<!DOCTYPE html><title>The mesage</title><style>recieve { color: red }</style>
<p class="recieve" title="a > recieve">The mesage &amp; <code><b>recieve</b></code> {{ recieve }} the mesage</p>
<?php if (a > recieve ) ?> <% if a > recieve then %> <b>recieve</b>d the mesage
<script>if (a < b) recieve</script><!-- recieve --><pre>
recieve</pre>
""",
    "a.py": '''\
#!/usr/bin/env recieve
"""The mesage."""
import recieve


def f(recieve: str):  # The mesage
    r"""Sends a mesage, as in ``recieve``.

    >>> recieve
    'we recieve it'

    Fills in %(recieve)s.

    Args:
        recieve: The mesage.
    """
    # An indented mesage, for x_y = 1.
    # import recieve
    # recieve = 3
    z = []  # type: list[ recieve ]  # The mesage
    x = """Not a docstring: recieve it"""
    y = (
        "recieve # recieve"
    )
    """recieve""".strip()
    return f"{recieve} recieve"  # noqa: recieve
''',
    "broken.py": 'def f(:\n    # The mesage\n    x = "recieve\n',
    "a.c": '#include <recieve.h>\n/* The mesage\n * and a mesage */\nchar *recieve = "// recieve"; // the mesage\n',
    "a.js": "const recieve = `recieve // recieve`; // the mesage\n/** @param recieve the mesage */\n",
    "b.js": "/** @param {string} recieve - the mesage */\n// eslint-disable-next-line recieve\nlet x;\n",
    "a.go": "// +build recieve\n\n// The mesage\n//go:embed recieve\npackage main\n",
    "a.rs": "/// The mesage\n///\n/// ```\n/// recieve it\n/// ```\nfn recieve() {}\n",
    "a.yaml": "# The mesage\nrecieve: recieve it\n",
    "Makefile": "# The mesage\nrecieve:\n\techo recieve\n",
    "script": "#!/bin/sh\necho recieve # the mesage\n",
    "requirements.txt": "# The mesage\nrecieve\n",
    "a.json": '{"a": "recieve it"}',
    "letter": "The mesage is here.\nimport recieve\n",
    "bold.md": "The mesage: **S**tructured, *re*cieve, [a](b)recieve, (a)recieve, [a]recieve and a|recieve.\n",
    "deep.md": "".join("  " * n + "- item\n" for n in range(12)) + "\nThe mesage:\n\n    ls recieve it\n",
    "deeper.md": "".join("  " * n + "- item\n" for n in range(150)) + "\nRun:\n\n    ls recieve it\n",
    "items.md": "- a stray ` sign\n- `we recieve it` and the mesage\n",
    "jinja.html": '{% set a = {\n "b": 1, "c": recieve if d,\n} %} the mesage {{ f({"a": 1}) or recieve }}',
    "site.md": "{% highlight sh %}\nwe recieve it\n{% endhighlight %}\nThe mesage {{< ref a recieve b >}} here.\n",
    "a.mdx": """\
import Recieve from './a'
export const recieve = {
  text: 'we recieve } it',

  other: recieve ,
}

The mesage is {a.map(recieve => { return recieve })} and <Tab title="we recieve it" a={b > recieve }>a mesage</Tab>.

{/* we recieve it */}

```js
export const a = {
```

The last mesage has a `{` and a \\{ in the mesage.
""",
    "a.adoc": """\
= The mesage
:name: we recieve it

[[recieve]]
== The first mesage

See <<recieve>>, <<recieve,the mesage>>, `recieve`, +we recieve it+, stem:[a recieve b] and _the mesage_.

.The next mesage
[source,sh]
we recieve it

----
we recieve it

we recieve it
----

 we recieve it

// we recieve it
include::recieve[]

[NOTE]
====
A mesage in a note.
====

[listing]
--
a

we recieve it
--

An old title
------------
The mesage.

recieve:: The mesage.
""",
    "asciidoc.txt": "The mesage.\n\n[source,sh]\n----\nwe recieve it\n----\n",
    "sphinx.txt": "The mesage.\n\n.. code-block:: sh\n\n  We recieve it\n",
    "a.org": """\
#+TITLE: The mesage
#+OPTIONS: we recieve it
* The mesage and =we recieve it=
  :PROPERTIES:
  :NAME: we recieve it
  :END:
A *bold mesage*, /the mesage/, ~we recieve it~, [[recieve][the mesage]] and src_sh{we recieve it}.
#+BEGIN_SRC sh
we recieve it
#+END_SRC
  #+begin_example -n
  we recieve it
  #+end_example
: we recieve it
#+begin_quote
The mesage.
#+end_quote
""",
    "a.tex": r"""\documentclass[recieve]{recieve}
\newcommand{\name}{we recieve it}
\newtheorem{claim}{Claim}
\title{The mesage}
\begin{document}
\section*{The mesage}\label{recieve}
A \emph{short mesage}, {\bf the mesage}, \texttt{we recieve it}, \cite[recieve]{recieve}, $a recieve b$.
The na\"recieve, \textbf{a}recieve and re\-recieve, \verb|we $ recieve it|, ``the mesage''. % we recieve it
\begin{verbatim}
we recieve $ it
\end{verbatim}
\begin{figure}[recieve]\caption{The mesage}\end{figure}
\begin{mycode}\begin{mycode}\end{mycode} we recieve it \end{mycode}
\begin{claim}The~mesage.\end{claim}
\input recieve
\end{document}
""",
    "cgo.go": """\
package main

// The mesage.

// we recieve it
/* we recieve it */
import "C"

// The mesage.
//
//	we recieve it
//
//export recieve
func Example() {
	a := `// we recieve it`
	// Output:
	// we recieve it
}
""",
    "lint.js": "/* global recieve, other */\n/* eslint\n  a recieve b */\n/* global state has a mesage */\n",
    "regex.js": "a = /'/ // a mesage\n",
    "doc.js": "/**\n * The mesage {@link a recieve b}.\n * @author we recieve it\n * @example\n * we recieve it\n */\n",
    "off.c": "#if 0\nint recieve ;\n#endif\n// int recieve;\nchar q = '\"'; // the mesage\n",
    "raw.cpp": 'auto a = R"x(" // we recieve it )x"; // the mesage\n',
    "raw.rs": 'fn f<\'a>() { r#"" // we recieve it"#; "\n// we recieve it"; } // the mesage\n',
    "A.java": 'String a = """\n// we recieve it\n"""; // the mesage\n',
    "a.v": "module a; // synopsys recieve it\n/* the mesage */ wire recieve;\n",
    "a.sql": "SELECT '-- we recieve it' -- the mesage\n",
    "a.ex": "# The mesage\nrecieve = 1\n",
    "usage.py": '"""The mesage.\n\nUsage:\n  tool recieve it\n"""\n# /// script\n# we recieve it\n# ///\n',
    "newer.py": 'f(\n    """we recieve it""",\n# The mesage\n',
    "ignore.md": (
        "we recieve it <!-- codespell:ignore -->\nwe recieve the mesage <!-- codespell:ignore other,recieve -->\n"
        "the mesage <!-- codespell:ignore-next-line -->\nwe recieve it\nthe mesage, as codespell:ignore needs a sign\n"
        "<!-- codespell:ignore-next-line recieve -->\nwe recieve the mesage\n"
    ),
    "marks.md": "recieve <!-- pusu: ignore -->\nmesage\n<!-- pusu: off -->\nrecieve\n<!-- pusu: on -->\nthe mesage\n",
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SAMPLES)
def test_fix_changes_the_prose_and_nothing_else(english, name, line_end):
    text = SAMPLES[name].replace("\n", line_end)
    # At this threshold a name in the code is no protection, so only the parser keeps "recieve" as it is.
    assert "ecieve" not in [each.typed[1:] for each in english.check_many({name: text}, min_probability=1e-9)[name]]
    fixed = english.fix_many({name: text}, min_probability=0.05)[name]
    assert re.findall("mess?age", fixed) == ["message"] * text.count("mesage")
    assert english.fix_many({name: text})[name].replace("mesage", "message") == text.replace("mesage", "message")


@pytest.mark.parametrize(
    ("name", "heading", "link"),
    [
        ("a.md", "## The first mesage!\n", "[it](a.md#the-first-mesage)"),
        ("a.rst", "The mesage\n===========\n", "`The mesage`_"),
        ("a.rst", ".. glossary::\n\n   first mesage\n      A text.\n", ":term:`it <first mesage>`"),
    ],
)
def test_a_heading_that_a_link_names_is_reported_but_not_changed(english, name, heading, link):
    assert english.fix_many({name: heading})[name] == heading.replace("mesage", "message")
    linked = {name: heading, "other" + name: link}
    assert english.fix_many(linked, min_probability=0.01) == linked
    assert "mesage" in [each.typed for each in english.check_many(linked, min_probability=0.01)[name]]


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_docstring_is_never_ended_early(english, start):
    code = start + """'''It doesnt work.'''\ndef f():\n    'it isnt'\n    "it doesnt"\n    return 'it wasnt'\n"""
    fixed = english.fix_many({"a.py": code})["a.py"]
    assert fixed.count("doesn't") == 2 and "'it isnt'" in fixed and "'it wasnt'" in fixed
    assert ast.parse(fixed.lstrip("\ufeff"))


NAMES = ["", "a.md", "a.rst", "a.html", "a.py", "a.c", "a.go", "a.js", "a.tex", "a.org", "a.adoc", "a.mdx", "a.ex"]
PIECES = ["teh", " ", "    ", "\n", "\n\n", "\r", "\f", "```", '"""', "::", ".. note::", "<![", "<!--", "&#", "\ufeff"]
PIECES += ["//", "/*", "*/", "\\begin{a}", "#+begin_src", "----", "export ", "$", "=", "* "]


@settings(max_examples=400)
@given(st.sampled_from(NAMES), st.lists(st.sampled_from([*PIECES, *"#`'[](){}<>_|\\\0é中"]), max_size=20).map("".join))
def test_masking_keeps_every_letter_at_its_offset(name, text):
    masked = read_document(name, text).fully_masked
    assert len(masked) == len(text)
    assert all(kept == original for kept, original in zip(masked, text, strict=True) if kept.isalpha())


PYTHON_LINES = [
    '"""a \\""" # b\n"c" """', "r'''a\n'''  # b", '"a"', "'a'", 'u"a" ', 'b"a"', 'f"{a}"', '"a" "b"', '"a".b', '""', "",
    "# it's (", 'a = "#("', 'a = (\n"b"\n)', 'a = \\\n"b"', 'if a:\n    "b"', 'if a: "b"', 'a; "b"', '"a\\\nb"',
    '# a \\',
]  # fmt: skip


@given(st.lists(st.sampled_from(PYTHON_LINES), max_size=8))
def test_the_scanner_finds_the_comments_and_docstrings_that_the_tokenizer_does(lines):
    text = "\n".join(["", *lines, ""])
    assert python._scanned_spans(text) == python._python_spans(text)


C_PIECES = ["// a b\n", "/* a\n b */", '"// \\" a"', "'\"'", "'\\''", " a / b ", "\n", '"/*"', "// it's\n"]


@given(st.sampled_from(["c", "go", "java", "rust"]), st.lists(st.sampled_from(C_PIECES), max_size=8))
def test_the_scanners_that_are_trusted_find_the_comments_that_pygments_does(language, pieces):
    text = " ".join(["\n", *pieces, "\n"])
    assert source_code.scanned_comments(text, language) == source_code.lexed_comments(text, language).spans


def notebook(*cells, language="python", **options):
    cells = [{"cell_type": kind, "outputs": [{"text": ["we recieve it"]}], "source": source} for kind, source in cells]
    return json.dumps({"cells": cells, "metadata": {"kernelspec": {"language": language}}, "nbformat": 4}, **options)


@pytest.mark.parametrize("options", [{}, {"indent": 1, "ensure_ascii": False}, {"separators": (",", ":")}])
@pytest.mark.parametrize("split", [str, lambda source: source.splitlines(keepends=True)])
def test_a_notebook_changes_only_in_its_prose(english, options, split):
    text = notebook(
        ("markdown", split('# Café 😀 "x"\\\n\nSend the\nmesage, with `recieve`.\n\n```\nwe recieve it\n```')),
        ("code", split('%matplotlib inline\nrecieve = "we recieve it"\t# Send the mesage')),
        ("code", split("%%writefile a.txt\n# we recieve it")),
        ("raw", split("we recieve it")),
        ("markdown", []),
        **options,
    )
    assert english.fix_many({"a.ipynb": text})["a.ipynb"] == text.replace("mesage", "message")
    for each in english.check_many({"a.ipynb": text}, min_probability=1e-9)["a.ipynb"]:
        assert text.split("\n")[each.line - 1][each.column - 1 :].startswith(each.typed) and each.typed != "recieve"


def test_a_notebook_has_the_comments_of_its_own_language(english):
    text = notebook(("code", "#define we recieve it\n// Send the mesage"), language="C++")
    assert english.fix_many({"a.ipynb": text})["a.ipynb"] == text.replace("mesage", "message")


def test_a_latex_heading_is_read(english):
    text = '\\section{Introdution}\nWe plot the \\emph{recieved} signal, $teh^2$, the na\\"ive way.\n'
    assert [each.typed for each in english.check_many({"a.tex": text})["a.tex"]] == ["Introdution", "recieved"]
