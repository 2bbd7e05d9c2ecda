"""Turns Markdown, code and diffs into styled lines.

Markdown is CommonMark with tables, task lists and strikethrough. But line breaks are kept, and HTML, reference links
and `__text__` are shown as written. Emphasis does not carry from one piece to the next, and a long table's columns can
widen there. Tabs are drawn, and copied, as spaces.
"""
