"""Sphinx's settings for the manual. `build.py` gathers the pages."""

from pathlib import Path

from sphinx.util.typing import stringify_annotation

import odf.core

project = html_title = "odf"
extensions = ["myst_parser", "sphinx.ext.autodoc"]

myst_heading_anchors = 3  # the anchors that a repository's host gives, so one link serves both
smartquotes = False  # or --key would get a dash
default_role = "literal"  # in a docstring, `this` is code

autodoc_member_order = "bysource"
autodoc_preserve_defaults = python_use_unqualified_type_names = True
python_maximum_signature_line_length = 100
add_module_names = False
toc_object_entries_show_parents = "hide"
suppress_warnings = ["ref.python"]  # a name that two packages export

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_search_scorer = str(Path(__file__).with_name("ranking.js"))
html_copy_source = html_show_copyright = html_domain_indices = html_use_index = False


def _with_aliases(app, kind, name, value, options, signature, returned):
    """Python has expanded these by the time that Sphinx sees them."""
    texts = [signature, returned]
    for alias in ("TaskOutput", "Duration"):
        expanded = stringify_annotation(getattr(odf.core, alias), "smart")
        texts = [text and text.replace(expanded, f"~odf.core.{alias}") for text in texts]
    return tuple(texts)


def setup(app):
    app.connect("autodoc-process-signature", _with_aliases)
