import json
import os

import pytest

from agent.tools import output
from agent.tools.output import OUTPUT_LIMIT, fit


@pytest.mark.parametrize(
    "data",
    [
        {"output": "line\n" * 50_000, "exit_code": 1},
        {"output": '\x01"\\' * 20_000, "exit_code": 1},
        {"output": "漢" * 12_000 + "\ud800", "exit_code": 1},
        {"matches": [{"n": n} for n in range(9000)], "exit_code": 1},
        {"a": "x" * 40_000, "b": "y" * 40_000, "exit_code": 1},
        {"exit_code": 1} | {str(n): n for n in range(9000)},
        {"k" * 50_000: 1, "exit_code": 1},
    ],
)
async def test_any_result_becomes_json_within_the_limit(bench, data):
    text = await fit(data, bench.workspace)
    assert OUTPUT_LIMIT // 3 < len(text.encode()) <= OUTPUT_LIMIT
    assert json.loads(text).items() >= {"exit_code": 1, "truncated": True}.items()


async def test_a_small_result_is_untouched(bench):
    assert await fit({"output": "é"}, bench.workspace) == '{"output": "é"}'
    assert not bench.workspace.spill.exists()


async def test_all_that_was_left_out_can_be_paged_through(bench):
    whole = "HEAD" + "".join(f"{n:07}" for n in range(15_000)) + "TAIL"
    result = json.loads(await fit({"output": whole}, bench.workspace))
    assert result["output"].startswith("HEAD")
    assert result["output"].endswith("TAIL")
    lines, more = [], True
    while more:
        page = (await bench.read_file(path=result["full_output_path"], offset=len(lines) + 1)).data
        assert json.loads(await fit(page, bench.workspace)) == page
        lines += [line.partition("|")[2] for line in page["content"].split("\n")]
        more = page["truncated"]
    assert "".join(lines) == whole


async def test_a_spill_file_that_cannot_be_written_is_reported(bench):
    bench.workspace.spill.parent.write_text("in the way")
    assert "could not be saved" in json.loads(await fit({"output": "x" * 40_000}, bench.workspace))["hint"]


async def test_spill_files_are_bounded_in_size_and_age(bench, monkeypatch):
    monkeypatch.setattr(output, "SPILL_FILE_LIMIT", 35_000)
    old = json.loads(await fit({"output": "x" * 90_000}, bench.workspace))["full_output_path"]
    assert os.path.getsize(old) < 36_000
    os.utime(old, (0, 0))
    await fit({"output": "x" * 40_000}, bench.workspace)
    assert not os.path.exists(old)
