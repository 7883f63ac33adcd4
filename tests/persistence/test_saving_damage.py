"""A damaged file gives our error or a whole model, and never ends the process.

`python -m tests.persistence.test_saving_damage 2000` fuzzes for longer, and prints the counts.
"""

import json
import random
import re
import sys
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

import ensemble_formula as ef
from ensemble_formula.persistence import archive
from ensemble_formula.persistence.classes import FORMAT_VERSION
from tests.every_model import example_table
from tests.persistence.model_files import edited_model, packed, records, unpacked

TABLE = example_table(80)
ODD_VALUES = [None, True, -1, 0, 1, 7, 2**31, 2**70, 0.5, "", "x", [], [0], {"record": 0}, {"a": 1}]
ODD_NUMBERS = ["", " ", " 1", "-1", "0", "1", "3", "-9", "99999", "4294967297", "x"]
ODD_NUMBERS += ["1e+999", "1e+308", "1e-320", "1e-308", "0e+00", "nan", "-nan", "inf", "-inf"]

USES = [
    lambda fit: fit.predict(TABLE),
    lambda fit: fit.predict(TABLE, type="contrib"),
    lambda fit: fit.predict(interval="prediction"),
    lambda fit: fit.predict(num_trees=2),
    lambda fit: fit.summary(),
]


def save_models(folder):
    ef.set_seed(1)
    small = {"min_data_in_leaf": 5, "min_data_per_group": 3}
    specs = {
        "lm": ef.Lm("y ~ poly(x, 2) + g"),
        "ranger": ef.Ranger("y ~ x + g", num_trees=3, quantreg=True),
        "votes": ef.Ranger("three ~ x + g", num_trees=3),
        "lightgbm": ef.LightGBM("three ~ x + g", 2, **small),
        "slopes": ef.LightGBM("y ~ x + z + g", 3, linear_tree=True, **small),
        "adaboost": ef.AdaBoost("two ~ x + g", mfinal=3),
        "ensemble": ef.Ensemble("y ~ x + g", members={"a": ef.Lm(), "b": ef.Tree()}, folds=2),
        "sklearn": ef.Sklearn(RandomForestRegressor(2, max_depth=2), "y ~ x + g"),
        "rows": ef.Ranger("y ~ x + g", num_trees=3, weights="x", replace=False, quantreg=True),
    }
    for name, spec in specs.items():
        ef.save(spec.fit(TABLE), folder / name, keep_data=name == "rows")
    return {name: folder / name for name in specs}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save_models(tmp_path_factory.mktemp("saved"))


def scrambled(content, draw):
    place = draw.randrange(len(content))
    end = place + draw.choice([1, 1, 4, 60])
    middle = draw.choice(
        [
            b"",
            bytes(end - place),
            draw.randbytes(end - place),
            bytes([content[place] ^ 1 << draw.randrange(8)]) + content[place + 1 : end],
            content[place:end] * 2,
        ]
    )
    return content[:place] if draw.random() < 0.1 else content[:place] + middle + content[end:]


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def with_sizes_mended(text):
    trees = re.findall(r"Tree=.*?\n\n\n", text, re.DOTALL)
    return re.sub("tree_sizes=.*", f"tree_sizes={' '.join(str(len(t)) for t in trees)}", text)


def forged(entries, draw):
    """One part changed, to be given new checksums, so that the checks behind them are reached."""
    name = draw.choice([name for name in entries if name != "manifest.json" and entries[name]])
    content = entries[name]
    if name == "model.json":
        model = json.loads(content)
        holder, key = draw.choice(list(slots(model)))
        holder[key] = draw.choice(ODD_VALUES)
        return entries | {name: json.dumps(model).encode()}
    if name.endswith(".txt") and draw.random() < 0.8:
        text = content.decode()
        spans = [each.span() for each in re.finditer(r"-?[\d.]+", text.partition("end of")[0])]
        start, end = draw.choice(spans)
        text = with_sizes_mended(text[:start] + draw.choice(ODD_NUMBERS) + text[end:])
        return entries | {name: text.encode()}
    changed = scrambled(content, draw)
    return entries | {name: (changed + content)[: len(content)] if name == "arrays" else changed}


def fuzz_accidents(source, target, rounds):
    draw, whole, counts = random.Random(1), ef.load(source), Counter()
    expected = whole.estimates(TABLE).tobytes(), str(whole.summary())
    for _ in range(rounds):
        target.unlink(missing_ok=True)
        target.write_bytes(scrambled(source.read_bytes(), draw))
        try:
            fit = ef.load(target)
        except ef.EnsembleFormulaError:
            counts["refused"] += 1
        else:
            assert (fit.estimates(TABLE).tobytes(), str(fit.summary())) == expected
            counts["whole"] += 1
    return counts


def fuzz_forgeries(source, target, rounds):
    draw, entries, counts = random.Random(2), unpacked(source), Counter()
    for _ in range(rounds):
        target.unlink(missing_ok=True)
        try:
            fit = ef.load(packed(forged(entries, draw), target))
        except ef.EnsembleFormulaError:
            counts["refused"] += 1
            continue
        counts["loaded"] += 1
        # This is another model now, which may raise. It must not end the process or hang.
        for use in USES:
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                use(fit)
    return counts


def test_accidental_damage_is_refused_or_harmless(saved, tmp_path):
    for source in saved.values():
        assert fuzz_accidents(source, tmp_path / "damaged", 100)["refused"] > 70


def test_forged_files_never_end_the_process(saved, tmp_path):
    for source in saved.values():
        counts = fuzz_forgeries(source, tmp_path / "forged", 200)
        assert min(counts["refused"], counts["loaded"]) > 5


def test_an_edit_inside_a_sound_zip_is_noticed(saved, tmp_path):
    def edit(model):
        model["records"][-1]["fields"]["deviance"] = 1.0

    with pytest.raises(ef.EnsembleFormulaError, match=r"model\.json was changed after saving"):
        ef.load(edited_model(saved["lm"], tmp_path / "edited", edit, resealed=False))


def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path):
    manifest = json.dumps({"format": archive.FORMAT_NAME, "format_version": FORMAT_VERSION + 1})
    path = packed(unpacked(saved["lm"]) | {"manifest.json": manifest}, tmp_path / "newer")
    with pytest.raises(ef.EnsembleFormulaError, match=rf"version {FORMAT_VERSION + 1}.*Upgrade"):
        ef.load(path)


def first_array(model):
    return next(each["array"] for each in model["records"] if "array" in each)


def doubling(model):
    design = next(n for n, each in enumerate(model["records"]) if each.get("class") == "Design")
    spec = next(each for each in model["records"] if each.get("class") == "Lm")
    for _ in range(40):
        twice = {"dict": [["g", [{"record": design}] * 2]]}
        model["records"].append(spec | {"fields": spec["fields"] | {"contrasts": twice}})
        design = len(model["records"]) - 1


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m["records"][-1].update({"class": "Path"}), "Path, which .* not know"),
        (lambda m: m["records"][-1].update({"class": "pathlib.Path"}), "no known kind"),
        (lambda m: m["records"][-1].update(version=2), "version 2 of LmFit.*Upgrade"),
        (lambda m: m["records"][-1]["fields"].pop("deviance"), "wrong fields"),
        (lambda m: m["records"][-1]["fields"].update(deviance="1"), "deviance must be number"),
        (lambda m: m["records"][-1]["fields"].update(predict=1), r"LmFit\.predict.*Upgrade"),
        (lambda m: m["records"][-1]["fields"].update(spec={"record": 99}), "no known kind"),
        (lambda m: m["records"].pop(), "no fitted model"),
        (lambda m: first_array(m).update(dtype="O"), "array of object"),
        (lambda m: first_array(m).update(shape=[10**9]), "damaged"),
        (lambda m: m["records"].append({"array": first_array(m)}), "overlap"),
        (lambda m: m.update(array_bytes=2**40), "beyond the limit"),
        (doubling, "describes over"),
    ],
)
def test_what_a_file_may_describe(saved, tmp_path, edit, message):
    with pytest.raises(ef.EnsembleFormulaError, match=message):
        ef.load(edited_model(saved["lm"], tmp_path / "forged", edit))


def test_oversized_json_is_refused_unread(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MOST_JSON_BYTES", 1000)
    with ZipFile(tmp_path / "large", "w", ZIP_DEFLATED) as file:
        file.writestr("manifest.json", " " * 1001)
    with pytest.raises(ef.EnsembleFormulaError, match="beyond the limit"):
        ef.load(tmp_path / "large")
    with pytest.raises(ef.EnsembleFormulaError, match=r"Cannot save.*beyond the limit"):
        ef.save(ef.lm("y ~ x + z + g", TABLE), tmp_path / "unloadable")


def test_a_forests_links_are_checked(saved, tmp_path):
    listed, entries = records(saved["ranger"]), unpacked(saved["ranger"])
    forest = next(each["fields"] for each in listed if each.get("class") == "Forest")
    offset = listed[forest["links"]["record"]]["array"]["offset"]
    stream = np.frombuffer(entries["arrays"], np.uint8).copy()
    stream[offset : offset + 4] = 255
    with pytest.raises(ef.EnsembleFormulaError, match="trees of this forest are damaged"):
        ef.load(packed(entries | {"arrays": stream.tobytes()}, tmp_path / "forged"))


@pytest.mark.parametrize(
    ("model", "pattern", "replacement"),
    [
        ("lightgbm", r"left_child=\S+", "left_child=0"),
        ("lightgbm", r"right_child=\S+", "right_child=-99"),
        ("lightgbm", r"split_feature=\S+", "split_feature=2"),
        ("lightgbm", r"num_leaves=\d+", "num_leaves=999"),
        ("lightgbm", r"leaf_value=\S+", "leaf_value=1e+999"),
        ("lightgbm", r"cat_boundaries=0 \d+", "cat_boundaries=0 50"),
        ("lightgbm", r"decision_type=\d+", "decision_type=1"),
        ("lightgbm", "num_class:3", "num_class:9"),
        ("lightgbm", "multiclass num_class:3", "regression"),
        ("lightgbm", r"\[seed: 0\]", "[seed"),
        ("slopes", r"leaf_features=( *)\d", r"leaf_features=\g<1>3"),
        ("slopes", r"leaf_const=\S+", "leaf_const=1e-320"),
        ("slopes", r"num_features=\d", "num_features=3"),
    ],
)
def test_lightgbms_text_is_checked(saved, tmp_path, model, pattern, replacement):
    entries = unpacked(saved[model])
    text, count = re.subn(pattern, replacement, entries["lightgbm/1.txt"].decode(), count=1)
    assert count
    entries["lightgbm/1.txt"] = with_sizes_mended(text).encode()
    with pytest.raises(ef.EnsembleFormulaError, match="LightGBM's"):
        ef.load(packed(entries, tmp_path / "forged"))


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        for kind, path in save_models(Path(name)).items():
            for fuzz in fuzz_accidents, fuzz_forgeries:
                print(kind, fuzz.__name__, dict(fuzz(path, Path(name, "x"), int(sys.argv[1]))))
