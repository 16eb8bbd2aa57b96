import pytest

from anyway_nipype.errors import UsageError
from anyway_nipype.modalities.events import read_events, resolve, weights

CONDITIONS = ["a", "b", "go-left", "left/1", "left/2", "S  1", "1", "2"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a-b", {"a": 1, "b": -1}),
        ("(a + b) / 2 - go-left", {"a": 0.5, "b": 0.5, "go-left": -1}),
        ("0.5*left/1 - S  1", {"left/1": 0.5, "S  1": -1}),
        ("2 * 1 - 2", {"1": 2, "2": -1}),
    ],
)
def test_expressions_become_weights(expression, expected):
    assert weights(expression, CONDITIONS) == expected


@pytest.mark.parametrize("expression", ["a * b", "a > b", "a -", "a - a", "a**2", "a('x')"])
def test_other_expressions_are_refused(expression):
    with pytest.raises(UsageError, match="weighted sum"):
        weights(expression, CONDITIONS)


def test_tags_match_as_in_mne():
    assert resolve("left - 2/left", CONDITIONS) == [
        ("left", 1, ["left/1", "left/2"]),
        ("2/left", -1, ["left/2"]),
    ]


def test_codes_are_taken_from_value_when_trial_type_is_empty(tmp_path):
    path = tmp_path / "events.tsv"
    path.write_text("onset\tduration\ttrial_type\tvalue\n1\tn/a\tn/a\t3.0\n2\t1\tn/a\tn/a\nn/a\t1\tn/a\t4\n")
    events = read_events(path, None)
    assert (events.onset.tolist(), events.duration.tolist(), events.condition) == ([1], [0], ["3"])
