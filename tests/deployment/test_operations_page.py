"""docs/operations.md keeps up with the settings, limits and metrics."""

import re
from pathlib import Path

from service import metrics
from service.config import Config
from shoal import limits

PAGE = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()


def test_every_setting_is_listed_with_its_default():
    listed = dict(re.findall(r"^\| `SHOAL_(\w+)` \| (?:`(.*?)` )?\|", PAGE, re.M))
    defaults = {name.upper(): field.default for name, field in Config.model_fields.items()}
    assert listed == {
        n: "" if value is None else str(value).lower() for n, value in defaults.items()
    }


def test_every_limit_is_listed():
    section = PAGE.partition("## Limits")[2].partition("\n## ")[0]
    figures = set(re.findall(r"\d(?:[\d,]*\d)?(?: MiB)?", section))
    for name, value in vars(limits).items():
        if name.isupper() and name != "MIB":
            assert (f"{value // limits.MIB:,} MiB" if "BYTES" in name else f"{value:,}") in figures


def test_every_metric_is_listed():
    exported = re.findall(r"^# TYPE (shoal_\w+)", metrics.render().decode(), re.M)
    listed = re.findall(r"^\| `(shoal_\w+)`", PAGE, re.M)
    assert set(listed) == {name for name in exported if not name.endswith("_created")}
