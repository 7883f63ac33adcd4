"""Models side by side, in each format."""

import re
from xml.etree import ElementTree

import docx
import numpy as np
import pandas as pd
import pytest

import ensemble_formula as ef
from tests.every_model import example_table
from tests.tables import load_table

CARS = load_table("mtcars")
SMALL, LARGE = ef.lm("mpg ~ wt", CARS), ef.lm("mpg ~ wt + hp", CARS)
ODD = "a_b|c&d<e>*$\\%[x]"


def odd_table():
    column = "`" + ODD.replace("\\", "\\\\") + "`"
    fit = ef.lm(f"mpg ~ {column}", CARS.rename(columns={"wt": ODD}))
    return ef.regression_table({ODD: fit}, vcov=f"~ {column} > 3"), column


def test_text():
    assert str(ef.regression_table([SMALL, LARGE])).split("\n") == [
        "-------------------------------------------",
        "                         (1)         (2)",
        "-------------------------------------------",
        "(Intercept)           37.285***   37.227***",
        "                      (1.878)     (1.599)",
        "wt                    -5.344***   -3.878***",
        "                      (0.559)     (0.633)",
        "hp                                -0.032**",
        "                                  (0.009)",
        "-------------------------------------------",
        "Observations              32          32",
        "R²                     0.753       0.827",
        "Adjusted R²            0.745       0.815",
        "Residual std. error    3.046       2.593",
        "Log-likelihood       -80.015     -74.326",
        "AIC                  166.029     156.652",
        "-------------------------------------------",
        "Standard errors in parentheses.",
        "* p < 0.05, ** p < 0.01, *** p < 0.001",
    ]


def test_latex():
    table = ef.regression_table(SMALL, terms={"wt": "Weight"}, statistics=["bic"], stars=[0.1])
    assert table.to_latex().split("\n") == [
        r"\begin{tabular}{lc}",
        r"\toprule",
        r" & (1) \\",
        r"\midrule",
        r"Weight & $-$5.344$^{*}$ \\",
        r" & (0.559) \\",
        r"\midrule",
        r"BIC & 170.427 \\",
        r"\bottomrule",
        r"\multicolumn{2}{l}{\footnotesize Standard errors in parentheses.} \\",
        r"\multicolumn{2}{l}{\footnotesize {*} p \textless{} 0.1} \\",
        r"\end{tabular}",
    ]


def test_names_stay_text_in_latex():
    text = odd_table()[0].to_latex()
    name = r"a\_b\textbar{}c\&d\textless{}e\textgreater{}{*}\$\textbackslash{}"
    assert text.count(name) == 3  # as the model, the term and the cluster
    assert r"\%{[}x{]}" in text


def test_names_stay_text_in_html():
    table, term = odd_table()
    page = ElementTree.fromstring(table.to_html())
    assert [cell.text for cell in page.iter("th")][1:5] == [ODD, "(Intercept)", None, term]
    tags = {element.tag for element in page.iter()}
    assert tags == {"table", "thead", "tbody", "tfoot", "tr", "th", "td"}


def test_names_stay_text_in_markdown():
    table, term = odd_table()
    lines = table.to_markdown().split("\n\n")[0].split("\n")
    bare = [re.sub(r"\\.", "", line) for line in lines]
    assert {line.count("|") for line in bare} == {3}
    assert not set("_&<>*$[]`") & set("".join(bare))
    read = re.sub(r"\\(.)", r"\1", "\n".join(lines))
    assert ODD in read
    assert term in read


def test_names_stay_text_in_word(tmp_path):
    table, term = odd_table()
    table.to_word(tmp_path / "table.docx", title="<w:p/>\x01")
    document = docx.Document(tmp_path / "table.docx")
    cells = [
        [cell.text.replace("\u2212", "-") for cell in row.cells] for row in document.tables[0].rows
    ]
    body = [*table.coefficients.itertuples(), *table.statistics.itertuples()]
    assert cells == [["", ODD], *map(list, body)]
    assert cells[3][0] == term
    assert [each.text for each in document.paragraphs] == ["<w:p/>\ufffd", *table.notes]
    with pytest.raises(ef.EnsembleFormulaError, match="docx"):
        table.to_word(tmp_path / "table.csv")


def test_intervals_stand_beside_their_estimates():
    logit = ef.glm("am ~ wt", CARS, "binomial")
    models = {"Mileage": SMALL, "Manual": logit}
    table = ef.regression_table(
        models, digits=2, conf_int=True, exponentiate=True, terms=["wt"], statistics=["nobs"]
    )
    # R: confint(lm(mpg ~ wt)) is -6.486 to -4.202, and confint(glm(am ~ wt)) -7.698 to -1.833.
    assert str(table).split("\n") == [
        "--------------------------------------------------------",
        "                     Mileage               Manual",
        "--------------------------------------------------------",
        "wt            -5.34 (-6.49, -4.20)  0.02 (0.00045, 0.16)",
        "--------------------------------------------------------",
        "Observations     32                   32",
        "--------------------------------------------------------",
        "Exponentiated coefficients: Manual (odds ratio).",
        "95% confidence intervals in parentheses.",
    ]
    robust = ef.regression_table(SMALL, conf_int=True, conf_level=0.9, vcov="HC1", stars=[0.05])
    low, high = SMALL.confint("wt", 0.9, vcov="HC1").iloc[0]
    assert robust.coefficients.loc["wt", "(1)"] == f"-5.344* ({low:.3f}, {high:.3f})"
    assert f"$-$5.344$^{{*}}$ ($-${-low:.3f}, $-${-high:.3f})" in robust.to_latex()
    assert robust.notes[0] == "90% confidence intervals in parentheses: HC1."


def test_every_kind_of_result_stands_beside_a_regression():
    rows = example_table().assign(t=lambda table: table.z > 0)
    line = ef.lm("y ~ x + t + g", rows)
    results = {
        "Ensemble": ef.effects(ef.ranger("y ~ x + t + g", rows, num_trees=5, seed=1)),
        "TMLE": ef.treatment_effect("y ~ x + g", rows, "t", seed=1),
        "Slopes": ef.avg_slopes(line),
        "Means": ef.emmeans(line, "g"),
        "Pairs": ef.emmeans(line, "g").pairs(),
        "Importance": ef.vimp(line),
    }
    table = ef.regression_table({"OLS": line, **results}, vcov="HC3", conf_int=True, digits=2)
    for name, result in results.items():
        tidy = result if isinstance(result, pd.DataFrame) else result.tidy(conf_int=True)
        cells = [cell for cell in table.coefficients[name] if cell]
        shown = sorted([float(each) for each in re.split(r"[ (),]+", cell)[:3]] for cell in cells)
        expected = sorted(tidy[["estimate", "conf_low", "conf_high"]].to_numpy().tolist())
        np.testing.assert_allclose(shown, expected, atol=0.005)
    assert all(table.coefficients.loc["x", ["OLS", "Ensemble", "Slopes", "Importance"]])
    assert set(table.statistics.loc["Observations"]) == {"160"}
    assert "OLS HC3; Ensemble and TMLE" in table.notes[0]
    with pytest.raises(ef.EnsembleFormulaError, match="90%"):
        ef.regression_table(results["Importance"], conf_int=True, conf_level=0.9)


def test_terms_of_one_label_share_a_row_unless_a_model_has_both():
    models = [LARGE, ef.lm("mpg ~ I(wt)", CARS)]
    table = ef.regression_table(models, terms=dict.fromkeys(["wt", "I(wt)", "hp"], "Size"))
    assert table.coefficients.loc["Size"].to_numpy().tolist() == [
        ["-3.878***", "-5.344***"],
        ["-0.032**", ""],
    ]


def test_each_model_can_have_its_own_covariance():
    table = ef.regression_table({"a": LARGE, "b": LARGE}, vcov={"b": "HC3"}, digits=4)
    assert table.coefficients.iloc[3].tolist() == ["(0.6327)", "(0.7685)"]
    assert table.notes[0] == "Standard errors in parentheses: a classical; b HC3."


def test_ratios_small_numbers_and_aliased_terms():
    fit = ef.glm("am ~ wt + I(2 * wt)", CARS, "binomial")
    cells = ef.regression_table(fit, exponentiate=True, digits=4).coefficients["(1)"].tolist()
    odds = np.exp(-4.02397)
    assert cells[2:] == [f"{odds:.4f}**", f"({odds * 1.436416:.4f})", "NA", ""]
    tiny = ef.regression_table(ef.lm("mpg ~ I(wt * 1e6)", CARS)).coefficients["(1)"].tolist()
    assert tiny[2:] == ["-5.3e-06***", "(5.6e-07)"]


def test_forests_and_ensembles_show_their_own_statistics():
    forest = ef.ranger("mpg ~ .", CARS, num_trees=20)
    members = {"a": SMALL.update(data=CARS[::2]), "b": LARGE.update(data=CARS[::2])}
    blend = ef.average(members, CARS[1::2], method="rmse")
    table = ef.regression_table({"line": SMALL, "forest": forest, "blend": blend})
    assert set(table.coefficients["forest"]) == {""}
    assert table.statistics.loc["R²"].tolist() == ["0.753", "", ""]
    assert table.statistics.loc["Out-of-bag R²", "forest"] == f"{forest.r_squared:.3f}"
    assert table.statistics.loc["Held-out RMSE", "blend"] == f"{blend.glance().rmse[0]:.3f}"
    assert "Standard errors" not in str(ef.regression_table(forest, statistics="mtry"))


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "list of fitted"),
        ([ef.Lm()], {}, "Fit it first"),
        ([SMALL], {"terms": ["wtt"]}, "Did you mean 'wt'"),
        ([SMALL], {"terms": 3}, "list of names"),
        ([SMALL], {"statistics": ["AIC"]}, "Did you mean 'aic'"),
        ([SMALL], {"vcov": {"other": "HC1"}}, "key of vcov"),
        ([SMALL], {"stars": [5]}, "stars must be"),
        ([SMALL], {"digit": 2}, "Did you mean 'digits'"),
    ],
)
def test_mistakes_are_named(models, options, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.regression_table(models, **options)
