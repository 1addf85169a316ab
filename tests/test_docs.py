import re
import runpy
import tomllib

import pytest

from fraud_assets.features.build import build_features
from fraud_assets.features.rows import parse_queries
from fraud_assets.settings import Settings, read_policy, validate
from tests.histories import tables
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language):
    return [
        text
        for page in PAGES
        for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


def test_the_reference_tables_are_current():
    for path, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


@pytest.mark.parametrize("example", examples("toml"))
def test_each_example_of_settings_is_valid(example):
    assert validate(given := tomllib.loads(example)) != Settings()
    assert read_policy(given).rules.keys() == given.get("rules", {}).keys()


def test_the_example_feature_works():
    (example,) = (text for text in examples("sql") if "cents" in text)
    built = build_features(
        *tables([(0, "c", "m", 6.5, {})]), parse_queries({"mine": example}), Settings()
    )
    assert built.table["cents"].to_list() == [50]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
