"""A griffe extension that fences doctests, which Markdown would render as block quotes."""

import re

import griffe

DOCTEST_PATTERN = re.compile(r"^>>> .*?(?=\n\n|\Z)", re.MULTILINE | re.DOTALL)


class FenceDoctests(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = DOCTEST_PATTERN.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)
