import errno
import os

import pytest

from agent.errors import ToolError
from agent.policy.actions import Denied, ReadPath


def v4a(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nb\nc\n", b"a\nx\ny\nc\n"),
        (b"a\r\nb\r\nc", b"a\r\nx\r\ny\r\nc"),
        (b"\xef\xbb\xbfa\r\nb\r\nc\r\n", b"\xef\xbb\xbfa\r\nx\r\ny\r\nc\r\n"),
        (b"a\nb\r\nc\n", b"a\nx\r\ny\r\nc\n"),
        (b"a\r\nb\nc\r\n", b"a\r\nx\ny\nc\r\n"),
    ],
)
@pytest.mark.parametrize("way", ["replace", "v4a", "write"])
async def test_an_edit_keeps_line_ends_bom_and_mode(bench, project, before, after, way):
    (path := project / "f").write_bytes(before)
    path.chmod(0o751)
    if way == "replace":
        result = await bench.patch(path="f", old_string="a\nb", new_string="a\nx\ny")
    elif way == "v4a":
        result = await bench.patch(patch=v4a("*** Update File: f", " a", "-b", "+x", "+y"))
    else:
        result = await bench.write_file(path="f", content=after.decode("utf-8-sig").replace("\r", ""))
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (after, 0o751)
    assert "-b\n+x\n+y\n" in result.diff
    assert result.display == "+2 −1"
    assert os.listdir(project) == ["f"]


async def test_bytes_that_are_not_utf8_survive_or_the_edit_is_refused(bench, project):
    (project / "f").write_bytes(b"caf\xe9\nold\n")
    await bench.patch(path="f", old_string="old", new_string="new")
    for attempt in (
        bench.patch(path="f", old_string="new", new_string="é"),
        bench.write_file(path="f", content="\ufffd"),
    ):
        with pytest.raises(ToolError, match="not UTF-8"):
            await attempt
    assert (project / "f").read_bytes() == b"caf\xe9\nnew\n"


async def test_a_new_file_gets_its_folders_and_a_link_stays_a_link(bench, project):
    assert (await bench.write_file(path="a/b/f", content="é")).data == {"bytes_written": 2, "dirs_created": True}
    (project / "link").symlink_to("a/b/f")
    result = await bench.write_file(path="link", content="new")
    assert (project / "link").is_symlink()
    assert [(change.path, change.before, change.after) for change in result.changes] == [
        (f"{project}/a/b/f", "é", "new")
    ]


async def test_a_file_that_changed_since_it_was_read_can_be_patched_but_not_replaced(bench, project):
    (path := project / "f").write_text("one")
    await bench.read_file(path="f")
    path.write_text("one, and the user's")
    await bench.patch(path="f", old_string="one", new_string="two")
    for attempt in (bench.write_file(path="f", content="x"), bench.patch(patch=v4a("*** Delete File: f"))):
        with pytest.raises(ToolError, match="changed since you read it"):
            await attempt
    assert path.read_text() == "two, and the user's"
    await bench.read_file(path="f")
    await bench.patch(path="f", old_string="two", new_string="three")
    assert "replaced" not in (await bench.write_file(path="f", content="x")).data


async def test_a_long_file_is_replaced_only_once_all_of_it_has_been_read(bench, project):
    (project / "f").write_text("line\n" * 600 + "end\n")
    for step in (bench.patch(path="f", old_string="end", new_string="last"), bench.read_file(path="f")):
        await step
        with pytest.raises(ToolError, match="not read all of it"):
            await bench.write_file(path="f", content="x")
    await bench.read_file(path="f", offset=501)
    await bench.write_file(path="f", content="x")
    assert (project / "f").read_text() == "x"


async def test_a_short_unread_file_is_quoted_when_it_is_replaced_if_it_may_be_read(bench, project):
    (project / "f").write_text("the user's notes")
    assert (await bench.write_file(path="f", content="x")).data["replaced"] == "the user's notes"
    assert bench.actions[0] == ReadPath(project / "f")


async def test_hard_links_and_extended_attributes_survive_an_edit(bench, project):
    for name in ("linked", "tagged"):
        (project / name).write_text("a long old text")
    (project / "twin").hardlink_to(project / "linked")
    for old, new in (("long old", "new"), ("new", "much longer new")):
        await bench.patch(path="linked", old_string=old, new_string=new)
        assert (project / "twin").read_text() == f"a {new} text"
    try:
        os.setxattr(project / "tagged", "user.origin", b"kept")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")
    await bench.patch(patch=v4a("*** Update File: tagged", "*** Move to: moved", "-a long old text", "+new"))
    await bench.patch(path="moved", old_string="new", new_string="newer")
    assert os.getxattr(project / "moved", "user.origin") == b"kept"


@pytest.mark.parametrize(
    ("real", "typed"),
    [("Shot 1.02\u202fPM/a\u00a0b", "Shot 1.02 PM/a b"), ("cafe\u0301/it’s", "café/it's"), ("a b/c", "a\u00a0b/c")],
)
async def test_a_name_that_only_looks_the_same_finds_its_file(bench, project, real, typed):
    (project / real).parent.mkdir()
    (project / real).write_text("old")
    assert (await bench.read_file(path=typed)).data["content"] == "1|old"
    await bench.patch(path=typed, old_string="old", new_string="new")
    assert (project / real).read_text() == "new"


async def test_a_near_name_is_offered(bench, project):
    (project / "README.md").write_text("a")
    for attempt in (bench.read_file(path="readme.md"), bench.patch(path="READM.md", old_string="a", new_string="b")):
        with pytest.raises(ToolError, match=r"Did you mean README\.md"):
            await attempt


async def test_a_file_that_changes_during_the_approval_is_refused(bench, project):
    bench.while_asking = lambda: (project / "f").write_text("the user's")
    with pytest.raises(ToolError, match="changed while"):
        await bench.write_file(path="f", content="x")
    assert (project / "f").read_text() == "the user's"


async def test_a_folder_swapped_for_a_link_during_the_approval_is_refused(bench, project, tmp_path):
    bench.while_asking = lambda: (project / "sub").symlink_to(tmp_path)
    with pytest.raises(ToolError, match="changed while"):
        await bench.write_file(path="sub/f", content="x")
    assert not (tmp_path / "f").exists()


async def test_a_failed_match_tells_nothing_of_a_file_that_may_not_be_read(bench, project):
    (project / "f").write_text("password = hunter2\n")
    bench.deny = True
    with pytest.raises(Denied):
        await bench.patch(path="f", old_string="password = guess", new_string="x")
    assert bench.actions == [ReadPath(project / "f")]


async def test_a_full_disk_leaves_every_file_as_it_was(bench, project, monkeypatch):
    (project / "a").write_text("old\n")
    outcomes = iter([None, OSError(errno.ENOSPC, "No space left on device"), None])

    def fsync(descriptor):
        if error := next(outcomes):
            raise error

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(ToolError, match=r"No space left on device\. Nothing was changed"):
        await bench.patch(patch=v4a("*** Update File: a", "-old", "+new", "*** Add File: b", "+b"))
    assert {path.name: path.read_text() for path in project.iterdir()} == {"a": "old\n"}


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("a  \nb\n", "a\nb\n", "c\n", "c\n"),
        ("\tif x:\n\t\ty\n", "if x:\n    y", "if z:\n    y\n    w", "\tif z:\n\t\ty\n\t\tw\n"),
        ("say “hi”\nend\n", 'say "hi"\n', "", "end\n"),
        ("a\r\nb\r\n", "a\r\nb", "c\r\nd", "c\r\nd\r\n"),
        # What is merely quoted keeps its bytes, also within a line.
        ("a “b”  \n \nc\n", 'a "b"\n\nc', 'a "b"\n\nd', "a “b”  \n \nd\n"),
        ("it’s 1 – “so”\n", 'it\'s 1 - "so"', 'it\'s 22 - "so"', "it’s 22 – “so”\n"),
        # New lines take the file's indentation, at levels that the match does not show too.
        ("f:\n\ta\n", "    a", "    if b:\n        a", "f:\n\tif b:\n\t\ta\n"),
        ("f:\n\ta\n", "  a", "  if b:\n    if c:\n      a", "f:\n\tif b:\n\t\tif c:\n\t\t\ta\n"),
        ("f:\n    a\n", "\ta", "\tif b:\n\t\ta", "f:\n    if b:\n        a\n"),
        ("f:\n  a\n", "    a", "    if b:\n        a\nc", "f:\n  if b:\n    a\nc\n"),
        ("f:\n\ta\ng: \nh\n", "g:\nh", "g:\n    b\nh", "f:\n\ta\ng: \n\tb\nh\n"),
        ("f:\n    a\n    b\n", "a\nb", "a\nb(1,\n       2)", "f:\n    a\n    b(1,\n           2)\n"),
    ],
)
@pytest.mark.parametrize("way", ["replace", "v4a"])
async def test_slips_in_white_space_and_quotes_are_forgiven(bench, project, text, old, new, expected, way):
    (project / "f").write_bytes(text.encode())
    if way == "replace":
        await bench.patch(path="f", old_string=old, new_string=new)
    else:
        marked = [mark + line for mark, part in (("-", old), ("+", new)) for line in part.splitlines()]
        await bench.patch(patch=v4a("*** Update File: f", *marked))
    assert (project / "f").read_bytes().decode() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "f", "old_string": "same", "new_string": "x"}, "occurs 2 times"),
        ({"path": "f", "old_string": "totl = 1", "new_string": "x"}, r"2\|total = 1"),
        ({"path": "f", "old_string": "", "new_string": "x"}, "is empty"),
        ({"path": "f", "old_string": "total", "new_string": "total"}, "changes nothing"),
        ({"path": "f", "old_string": "total"}, "Missing: new_string"),
        ({"path": "g", "old_string": "a", "new_string": "b"}, "does not exist"),
        ({"mode": "patch"}, "needs the argument"),
        ({"patch": "--- a/f\n+++ b/f"}, "names no file"),
        ({"patch": "*** Begin Patch\n*** Update File: f\n-total = 1"}, "cut off"),
        ({"patch": v4a("*** Add File: g", "+g", "*** Update File: f", "-other")}, "does not match"),
        ({"patch": v4a("*** Update File: f", "-same", "+x")}, "in 2 places"),
        ({"patch": v4a("*** Update File: f", "same")}, "must start with"),
        ({"patch": v4a("*** Add File: f", "+x")}, "already exists"),
    ],
)
async def test_a_bad_patch_says_why_and_changes_nothing(bench, project, arguments, message):
    (project / "f").write_text("same\ntotal = 1\nsame\n")
    with pytest.raises(ToolError, match=message):
        await bench.patch(**arguments)
    assert {path.name: path.read_text() for path in project.iterdir()} == {"f": "same\ntotal = 1\nsame\n"}


async def test_replace_all(bench, project):
    (project / "f").write_text("a b a")
    assert (await bench.patch(path="f", old_string="a", new_string="c", replace_all=True)).data["files_modified"] == [
        "f"
    ]
    assert (project / "f").read_text() == "c b c"


async def test_one_patch_updates_moves_adds_and_deletes_under_one_approval(bench, project):
    (project / "old").write_bytes(b"def a():\r\n    pass\r\n\r\ndef b():\r\n    pass\r\n")
    (project / "old").chmod(0o700)
    (project / "gone").write_text("x")
    update = ("*** Update File: old", "*** Move to: new", "@@ def b():", "-    pass", "+    return 1")
    await bench.patch(patch=v4a(*update, "@@", "+# end", "*** Add File: added", "+one", "+", "*** Delete File: gone"))
    assert {path.name: path.read_bytes() for path in project.iterdir()} == {
        "new": b"def a():\r\n    pass\r\n\r\ndef b():\r\n    return 1\r\n# end\r\n",
        "added": b"one\n\n",
    }
    assert os.access(project / "new", os.X_OK)
    assert [len(action.changes) for action in bench.actions] == [4]
