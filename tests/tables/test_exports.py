"""Made-up logs in the shapes that experiment software saves. Each must be its clean table."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

MODEL = "key ~ cond + (1 | subject); rt | lognormal ~ cond"
RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "subject": np.repeat(["01", "02", "10"], 24),
        "cond": ["same", "other"] * 36,
        "key": RNG.choice(["f", "j"], 72),
        "rt": RNG.lognormal(-0.5, 0.3, 72).round(4),
    }
)
CLEAN.loc[[5, 40], ["key", "rt"]] = np.nan
SCREEN = 'Sort each word, as fast as you can.\n\n(1) Press "F" for good; (2) J for bad\n\nGo on'


def with_screens(table, **cells):
    """Rows for the instructions and the farewell, which have no trial's cells."""
    screen = pd.DataFrame([{"subject": "01", **cells}])
    return pd.concat([screen, table, screen], ignore_index=True)


def psychopy(path, table=CLEAN):
    log = with_screens(table.fillna({"key": "None"}), **{"welcome.keys": "space", "text": SCREEN})
    log = log.assign(allowed="['f', 'j']", date="2024-05-06_10h31.07.123", **{"": ""})
    log.to_csv(path, index=False, encoding="utf-8-sig")


def pavlovia(path):
    log = with_screens(CLEAN.fillna({"key": "undefined"}), mouse="[0.1,0.25,-0.3]", text=SCREEN)
    log.assign(OS="Linux x86_64").to_csv(path, index=False, encoding="utf-8-sig")


def jspsych(path):
    log = CLEAN.astype(object).fillna("null").assign(stimulus='<p class="a">+</p>\n<p>a, b</p>')
    log = with_screens(log, stimulus=SCREEN, view_history=json.dumps([{"page": 0, "ms": 9.5}]))
    log.to_csv(path, index=False, quoting=csv.QUOTE_ALL, lineterminator="\r\n")


def qualtrics(path, **options):
    questions = ["Your code", "Condition", "Which one?\nPick one, please.", "Timing - Page Submit"]
    ids = [json.dumps({"ImportId": f"QID{i}"}, separators=",:") for i in range(4)]
    rows = pd.DataFrame([questions, ids], columns=CLEAN.columns)
    pd.concat([rows, CLEAN]).to_csv(path, index=False, **options)


def gorilla(path, end="END OF FILE\n"):
    log = with_screens(CLEAN, **{"Zone Type": "continue_button"})
    log.insert(0, "Event Index", range(1, len(log) + 1))
    path.write_text(log.to_csv(index=False, lineterminator="\n") + end, encoding="utf-8")


def eprime(path):
    log = CLEAN.assign(**{"Clock.Information": '<?xml version="1.0"?>\\n<Clock a="b"/>'})
    text = log.to_csv(index=False, sep="\t", quoting=csv.QUOTE_NONE, quotechar="'")
    path.write_text("C:\\Experiments\\merged 3.emrg3\n" + text, encoding="utf-16")


EXPORTS = {
    "PsychoPy": (psychopy, "None"),
    "Pavlovia": (pavlovia, "undefined"),
    "jsPsych": (jspsych, "null"),
    "Qualtrics": (qualtrics, None),
    "Qualtrics with tabs": (lambda path: qualtrics(path, sep="\t", encoding="utf-16"), None),
    "Gorilla": (gorilla, None),
    "Gorilla through Excel": (lambda path: gorilla(path, "END OF FILE,,,,,\n"), None),
    "E-Prime": (eprime, None),
}


def scores(data):
    model = stangen.Model(MODEL, data)
    values = {name: 0.1 * place for place, name in enumerate(model.priors["name"], 1)}
    values["r_subject"] = {"key_Intercept": {"01": -1, "02": 0.5, "10": 1}}
    rows = model.log_likelihood(values)
    return model.priors.to_numpy().tolist(), rows[rows != 0].tolist()


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_its_clean_table(name, tmp_path):
    (write, missed), path = EXPORTS[name], tmp_path / "log.csv"
    write(path)
    if missed:
        with pytest.raises(stangen.StangenError, match=f"(?s)holds '{missed}'.*missing="):
            scores(path)
    assert scores(stangen.read(path, missing=missed)) == scores(CLEAN)


@pytest.mark.parametrize("name", EXPORTS)
def test_only_skipped_titles_and_headers_are_warned_of(name, tmp_path, recwarn):
    EXPORTS[name][0](tmp_path / "log.csv")
    stangen.read(tmp_path / "log.csv")
    skipped = {"Qualtrics": "2 and 4", "Qualtrics with tabs": "2 and 4", "E-Prime": "1"}.get(name)
    said = [str(warning.message).partition(" of ")[0] for warning in recwarn]
    assert said == ([f"Skipped line {skipped}"] if skipped else [])


def test_screens_of_instructions_have_no_place_in_a_sequence(tmp_path):
    text = "rt ~ lognormal(q, sigma=1); sequence trial | subject; state q = 0 -> q + a; params a"
    clean = CLEAN.assign(trial=range(72))
    psychopy(tmp_path / "log.csv", clean)
    logged, plain = (
        stangen.Model(f"{text}; a ~ normal(0, 1)", d) for d in (tmp_path / "log.csv", clean)
    )
    assert logged.log_likelihood({"a": 0.1}).tolist() == [0, *plain.log_likelihood({"a": 0.1}), 0]
    assert logged.stan_data


def test_times_in_lists_are_refused(tmp_path):
    psychopy(tmp_path / "log.csv", CLEAN.assign(rt=CLEAN["rt"].map("[{}]".format, "ignore")))
    with pytest.raises(stangen.StangenError, match=r"numbers as text, such as '\[0"):
        stangen.Model("rt ~ cond", tmp_path / "log.csv")


def test_a_survey_with_its_questions_for_a_second_header_is_refused(tmp_path):
    questions = pd.DataFrame([["Code", "Condition", "Which one?", "Time"]], columns=CLEAN.columns)
    pd.concat([questions, CLEAN]).to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(stangen.StangenError, match="second header"):
        stangen.Model("key ~ 1", tmp_path / "log.csv")
