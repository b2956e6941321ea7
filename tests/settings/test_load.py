import pytest

from monitor.base.errors import SettingError
from monitor.settings import load


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "searchmon.toml").write_text(text)
        return str(tmp_path / "searchmon.toml")

    return write


def test_an_option_beats_a_variable_which_beats_the_file(config):
    path = config('lateness = "1s"\nfeedback-window = "1s"\nid_memory = "1s"\nmeasures = ["RR", "AP"]')
    environment = {"SEARCHMON_CONFIG": path, "SEARCHMON_FEEDBACK_WINDOW": "2s", "SEARCHMON_ID_MEMORY": "2s"}
    settings = load({"id_memory": "3s"}, None, environment)
    assert (settings.lateness, settings.feedback_window, settings.id_memory) == (1000, 2000, 3000)
    assert settings.measure == ("RR", "AP")


def test_a_variable_holds_a_list_as_shell_words():
    settings = load({}, None, {"SEARCHMON_BY": "device,locale shop", "SEARCHMON_EXCLUDE": "'query=a b*'"})
    assert (settings.by, settings.exclude) == ((("device", "locale"), ("shop",)), (("query", "a b*"),))


def test_the_variables_of_a_kubernetes_service_are_not_settings():
    environment = {"SEARCHMON_SERVICE_HOST": "x", "SEARCHMON_PORT": "x", "SEARCHMON_PORT_9770_TCP": "x"}
    assert load({}, None, environment) == load({}, None, {})


@pytest.mark.parametrize(
    ("options", "text", "environment", "message"),
    [
        ({}, 'latness = "1s"', {}, r'searchmon.toml: latness: unknown setting; did you mean "lateness"'),
        (
            {},
            "",
            {"SEARCHMON_LATNESS": "1s"},
            'SEARCHMON_LATNESS: unknown setting; did you mean "SEARCHMON_LATENESS"',
        ),
        ({}, "lateness = 30", {}, 'lateness: "30" is not a duration'),
        ({}, "lateness = ", {}, "not valid TOML.*line 1|not valid TOML.*end of document"),
        ({}, "by = [1]", {}, "by: expected text"),
        ({"max_segments": "0"}, "", {}, "--max-segments: expected a whole number from 1"),
        ({"format": "jsno"}, "", {}, '--format: "jsno" is not known; did you mean "json"'),
        ({"window": ("0s",)}, "", {}, "--window: .* shorter than 1s"),
        ({"judge_timeout": "0s"}, "", {}, "--judge-timeout: .* shorter than"),
    ],
)
def test_a_wrong_setting_is_named(config, options, text, environment, message):
    with pytest.raises(SettingError, match=message):
        load(options, config(text), environment)
