"""Ordinary tests that already go past a stated limit, run again in a child process under the cap."""

import subprocess
import sys

import pytest

from tests.toughness.conftest import slow

GATEWAYS = "hermes_tui/gateways"
TESTS = {
    f"{GATEWAYS}/runs_api/test_requests.py": [
        "a_wrong_field_is_named",
        "wrong_bodies_for_a_live_run_leave_it_running",
        "an_oversized_body_gets_413_with_or_without_a_length",
    ],
    f"{GATEWAYS}/runs_api/test_streams.py": [
        "a_flood_of_tool_output_is_cut",
        "a_reader_that_never_reads_holds_nothing_up_and_is_dropped",
        "a_run_that_nobody_read_is_swept_with_its_key",
    ],
    f"{GATEWAYS}/mattermost/test_turns.py": ["a_long_answer_is_split_at_the_servers_limit_and_pings_nobody"],
    f"{GATEWAYS}/mattermost/test_ambient.py": [
        "posts_beyond_the_budget_can_be_searched",
        "more_changes_while_stopped_than_the_server_lists_at_once",
        "the_retention_deletes_old_posts",
    ],
    f"{GATEWAYS}/mattermost/test_faults.py": [
        "a_flood_past_the_limits_loses_no_post_and_refuses_calls_in_words",
        "a_split_answer_arrives_whole_under_a_rate_limit",
        "posts_made_while_it_was_stopped_are_answered_once_unless_too_old",
    ],
    "agent/tools/test_web.py": ["failure_is_for_each_address", "html_that_would_take_hours_is_given_up"],
    "agent/tools/mcp/test_mcp.py": [
        "every_page_is_listed_under_names_that_providers_accept",
        "a_call_times_out",
        "a_broken_server_is_a_warning_and_the_others_work",
        "a_server_that_keeps_dying_rests_until_it_is_called",
    ],
    "agent/learning/test_skills.py": ["the_index_of_a_large_collection_is_bounded"],
    "agent/learning/test_review.py": [
        "rounds_and_tokens_are_capped",
        "time_is_capped",
        "a_model_of_its_own_gets_an_excerpt_and_only_the_learning_tools",
    ],
    "agent/learning/providers/test_outside_memory.py": [
        "a_slow_or_dead_provider_is_reported_once_and_stops_no_turn",
        "a_flush_that_takes_too_long_is_given_up_with_a_warning",
    ],
    "agent/session/test_side_question.py": ["a_failure_is_one_call_and_a_second_question_must_wait"],
    "agent/checkpoints/test_checkpoints.py": ["checkpoints_outlast_the_session_and_then_expire"],
}


def test_they_all_exist(pytestconfig):
    for file, names in TESTS.items():
        source = (pytestconfig.rootpath / "tests" / file).read_text()
        assert [name for name in names if f"def test_{name}(" not in source] == [], file


@slow
@pytest.mark.timeout(600)
def test_they_pass_under_the_cap(pytestconfig, tmp_path):
    tests = [f"tests/{file}::test_{name}" for file, names in TESTS.items() for name in names]
    options = ["-q", "-n0", "-p", "tests.toughness.cap", "--timeout=120", f"--basetemp={tmp_path / 'child'}"]
    command = [sys.executable, "-m", "pytest", *options, "--setup-show", *tests]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr
    assert result.stdout.count("SETUP    F capped_memory") >= len(tests)
    assert "skipped" not in result.stdout.splitlines()[-1]
