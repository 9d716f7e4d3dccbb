"""A MkDocs hook that completes the two reference pages from the package itself."""

import os
import re
from contextlib import redirect_stdout, suppress
from io import StringIO
from unittest.mock import patch

import osa
from osa.cli.arguments import parse


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "api.md":
        names = [f"::: osa.{name}" for name in sorted(osa.__all__, key=str.lower)]
        return markdown.replace("<!-- public names -->", "\n\n".join(names))
    if page.file.src_uri == "commands.md":
        commands = [[], *([name] for name in re.findall(r"(?m)^ {4}(\w+)", _help([])))]
        return markdown + "".join(
            f"\n## {' '.join(['osa', *words])}\n\n```text\n{_help(words)}```\n"
            for words in commands
        )
    return markdown


def _help(words):
    printed = StringIO()
    with patch.dict(os.environ, COLUMNS="80"), redirect_stdout(printed), suppress(SystemExit):
        parse([*words, "--help"])
    return printed.getvalue()
