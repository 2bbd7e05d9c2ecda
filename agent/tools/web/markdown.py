"""A program that turns HTML into Markdown.

Its argument is a time limit in seconds. It reads a JSON line of address and charset, then the page, and writes the
title and the Markdown as JSON.
"""

import json
import re
import signal
import sys
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag, UnicodeDammit
from markdownify import MarkdownConverter

MAX_DEPTH = 200  # the converter recurses; a deeper page is given as plain text
_NOT_CONTENT = {"script", "style", "noscript", "template", "svg", "iframe", "nav", "title", "button", "select"}


def convert(body: bytes, url: str, charset: str | None) -> tuple[str, str]:
    html = UnicodeDammit(body, [charset] if charset else [], is_html=True).unicode_markup
    soup = BeautifulSoup(html or "", "html.parser")
    title = soup.title.get_text() if soup.title else ""
    depths, unwanted = {id(soup): 0}, []
    for tag in soup.find_all(name=True):
        depths[id(tag)] = depths[id(tag.parent)] + 1
        if tag.name in _NOT_CONTENT or tag.has_attr("hidden"):
            unwanted.append(tag)
        for key in ("href", "src"):
            if isinstance(target := tag.attrs.pop(key, None), str) and not target.startswith(("data:", "javascript:")):
                with suppress(ValueError):  # a link that is no address stays as its text
                    tag[key] = urljoin(url, target)
    for tag in unwanted:
        tag.clear()
    main = soup.find("main")
    content = main if isinstance(main, Tag) and main.get_text(strip=True) else soup
    converter = MarkdownConverter(heading_style="ATX", bullets="-", escape_underscores=False, escape_asterisks=False)
    text = content.get_text("\n") if max(depths.values()) > MAX_DEPTH else converter.convert_soup(content)
    return title, re.sub(r"\n{3,}", "\n\n", text).strip()


if __name__ == "__main__":
    signal.alarm(int(sys.argv[1]))
    url, charset = json.loads(sys.stdin.buffer.readline())
    json.dump(convert(sys.stdin.buffer.read(), url, charset), sys.stdout)
