import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from agent.configuration.config import read_dotenv
from agent.configuration.config_edit import save, text_of, with_value, with_variables


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "model:\n  default: m\n"),
        ("# Mine", "# Mine\nmodel:\n  default: m\n"),
        ("a: 1  # one\n\n# End\n", "a: 1  # one\n\n# End\nmodel:\n  default: m\n"),
        ("model: old\n# Next\nb: ${B}\n", "model:\n  default: m\n# Next\nb: ${B}\n"),
        ("model:\n# Next\nb: 2\n", "model:\n  default: m\n# Next\nb: 2\n"),
        ("Model:\n    Default: old\n    x: 1  # kept\n", "Model:\n    Default: m\n    x: 1  # kept\n"),
        (
            "model:\n  x:\n  - é  # kept\n\n# Next\nb: 2\n",
            "model:\n  x:\n  - é  # kept\n  default: m\n\n# Next\nb: 2\n",
        ),
        ("model: {x: 1}\nb: 2  # kept\n", "model:\n  x: 1\n  default: m\nb: 2  # kept\n"),
        ('{"b": 2}', "b: 2\nmodel:\n  default: m\n"),
    ],
)
def test_only_the_setting_changes(before, after):
    assert with_value(before, ["model", "default"], "m") == after


KEYS = st.sampled_from("abc")
VALUES = st.recursive(st.none() | st.text(max_size=8), lambda v: st.lists(v) | st.dictionaries(KEYS, v), max_leaves=5)


@given(st.dictionaries(KEYS, VALUES), KEYS, KEYS, st.text(max_size=8), st.sampled_from([True, False, None]))
def test_every_other_value_survives(values, section, key, value, flow):
    old = values[section] if isinstance(values.get(section), dict) else {}
    edited = with_value(yaml.safe_dump(values, default_flow_style=flow), [section, key], value)
    assert yaml.safe_load(edited) == values | {section: old | {key: value}}


@pytest.mark.parametrize("value", ["sk-1", "", "two words # x", "it's", 'a"b\\n', "${HOME}", "line\nOTHER=1"])
def test_a_variable_reads_back_as_written(tmp_path, value):
    (path := tmp_path / ".env").write_bytes(b"\xef\xbb\xbf# Mine\r\nexport KEY=old\r\nB=2")
    save(path, with_variables(text_of(path), {"KEY": value}))
    assert read_dotenv(path) == {"B": "2", "KEY": value}
    assert path.read_text().startswith("# Mine\n")
    assert b"KEY=old" in (tmp_path / ".env.bak").read_bytes()
