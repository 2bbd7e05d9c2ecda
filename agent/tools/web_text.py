"""A fetched page as a title and Markdown. This blocks: call it in a thread."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag, UnicodeDammit
from markdownify import MarkdownConverter

from agent.text import one_line
from agent.tools.base import ToolError
from agent.tools.web_fetch import Page

_NOT_CONTENT = {"script", "style", "noscript", "template", "svg", "iframe", "nav", "title", "button", "select"}


def readable(page: Page) -> tuple[str, str]:
    is_html = "html" in page.media_type or (not page.media_type and page.body.lstrip().startswith(b"<"))
    known = [page.charset] if page.charset else []
    text = UnicodeDammit(page.body, known, is_html=is_html, user_encodings=["utf-8"]).unicode_markup or ""
    if "\0" in text or re.match("(image|audio|video|font)/(?!svg)|application/pdf", page.media_type):
        raise ToolError(f"This is not text but {page.media_type or 'binary data'}. Download it with terminal.")
    return _markdown(text, page.url) if is_html else ("", text)


def _markdown(html: str, url: str) -> tuple[str, str]:
    try:
        soup = BeautifulSoup(html, "html.parser")
    except ParserRejectedMarkup as error:
        raise ToolError("The page's HTML cannot be read.") from error
    title = one_line(soup.title.get_text(), 200) if soup.title else ""
    for tag in soup.find_all(True):
        if tag.decomposed:
            continue
        if tag.name in _NOT_CONTENT or tag.has_attr("hidden"):
            tag.clear(decompose=True)
        for key in ("href", "src"):
            if isinstance(target := tag.attrs.pop(key, None), str) and not target.startswith(("data:", "javascript:")):
                with suppress(ValueError):  # a link that is no address stays as its text
                    tag[key] = urljoin(url, target)
    main = soup.find("main")
    content = main if isinstance(main, Tag) and main.get_text(strip=True) else soup
    converter = MarkdownConverter(heading_style="ATX", bullets="-", escape_underscores=False, escape_asterisks=False)
    try:
        text = converter.convert_soup(content)
    except RecursionError:
        text = content.get_text("\n")
    return title, re.sub(r"\n{3,}", "\n\n", text).strip()
