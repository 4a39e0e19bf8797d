"""An mkdocs hook that copies linked files from outside docs/ into the built site."""

import re
from pathlib import Path

from mkdocs.structure.files import File
from mkdocs.utils import get_relative_url

ROOT = Path(__file__).resolve().parents[1]
PARENT_LINK_PATTERN = re.compile(r"\[([^\]]+)\]\((\.\./[^)#]+)[^)]*\)")


def resolve_external_path(page_file, link_target):
    """Returns the path of `link_target` relative to ROOT, or None if it is inside docs/."""
    path = (Path(page_file.abs_src_path).parent / link_target).resolve().relative_to(ROOT)
    return None if path.is_relative_to("docs") else path


def get_site_uri(path):
    # With the .txt suffix, a browser displays the file instead of downloading it.
    return f"source/{path.as_posix()}.txt"


def on_files(files, config):
    paths = {
        resolve_external_path(page_file, link_target)
        for page_file in files.documentation_pages()
        for _, link_target in PARENT_LINK_PATTERN.findall(page_file.content_string)
    }
    for path in paths - {None}:
        if (ROOT / path).is_file():
            files.append(File.generated(config, get_site_uri(path), abs_src_path=ROOT / path))


def on_page_markdown(markdown, page, **_):
    def rewrite_link(link):
        label, link_target = link.groups()
        path = resolve_external_path(page.file, link_target)
        if path is None:
            return link[0]
        if (ROOT / path).is_dir():
            return label
        return f"[{label}]({get_relative_url(get_site_uri(path), page.file.src_uri)})"

    return PARENT_LINK_PATTERN.sub(rewrite_link, markdown)
