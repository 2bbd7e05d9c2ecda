import os

import pytest

from agent.errors import ToolError
from agent.policy.actions import ReadPath
from agent.tools.images import MAX_IMAGE_BYTES

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


@pytest.mark.parametrize("raw", [b"a\nb\n", b"a\nb", b"a\r\nb\r\n", b"\xef\xbb\xbfa\r\nb\n"])
async def test_lines_are_numbered_however_the_file_was_saved(bench, project, raw):
    (project / "f").write_bytes(raw)
    result = await bench.read_file(path="f")
    assert result.data == {"content": "1|a\n2|b", "total_lines": 2, "file_size": len(raw), "truncated": False}
    assert result.display == "2 lines"


async def test_a_page_says_where_the_next_begins(bench, project):
    (project / "f").write_text("".join(f"{n}\n" for n in range(1, 11)))
    data = (await bench.read_file(path="f", offset=4, limit=2)).data
    assert (data["content"], data["truncated"], data["hint"]) == ("4|4\n5|5", True, "Continue with offset=6.")
    with pytest.raises(ToolError, match="has 10 lines"):
        await bench.read_file(path="f", offset=11)


async def test_empty_long_lined_and_foreign_files(bench, project):
    (project / "empty").touch()
    assert (await bench.read_file(path="empty")).data["total_lines"] == 0
    (project / "f").write_bytes(b"x" * 50_000 + b"\ncaf\xe9\n")
    data = (await bench.read_file(path="f")).data
    assert data["content"] == f"1|{'x' * 2000} [… line cut]\n2|caf\ufffd"
    assert "not UTF-8" in data["hint"]


async def test_a_gigabyte_file_is_paged_without_being_loaded(bench, project):
    (project / "f").write_text("line\n" * 5000)
    os.truncate(project / "f", 1 << 30)
    data = (await bench.read_file(path="f", offset=4000, limit=1)).data
    assert (data["content"], data["total_lines"], data["file_size"]) == ("4000|line", None, 1 << 30)
    with pytest.raises(ToolError, match="beyond the first 256 MB"):
        await bench.read_file(path="f", offset=6000)
    with pytest.raises(ToolError, match="over the limit"):
        await bench.patch(path="f", old_string="line", new_string="x")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (os.mkfifo, "pipe"),
        (os.mkdir, "folder"),
        (lambda path: path.write_bytes(b"\x7fELF\0\0"), "binary"),
        (lambda path: path.write_text("text", encoding="utf-16"), "UTF-16"),
        (lambda path: path.symlink_to(path), "symbolic links"),
    ],
)
async def test_what_is_not_a_text_file_is_refused_by_name(bench, project, make, message):
    make(project / "f")
    with pytest.raises(ToolError, match=message):
        await bench.read_file(path="f")
    with pytest.raises(ToolError, match=message):
        await bench.write_file(path="f", content="x")


async def test_an_image_is_attached_unless_too_large(bench, project):
    (project / "shot").write_bytes(PNG)
    assert (await bench.read_file(path="shot")).images[0].media_type == "image/png"
    os.truncate(project / "shot", MAX_IMAGE_BYTES + 1)
    with pytest.raises(ToolError, match="Scale it down"):
        await bench.read_file(path="shot")


async def test_approval_is_sought_for_the_file_behind_a_link(bench, project, tmp_path):
    (project / "link").symlink_to(tmp_path / "missing")
    with pytest.raises(ToolError, match="No such file"):
        await bench.read_file(path="link")
    assert bench.actions == [ReadPath(tmp_path.resolve() / "missing")]
