"""Writes the reference tables of docs/algorithms.md: `python -m tests.offline.reference`."""

import json
import re
from pathlib import Path

import offline

PAGE = Path(__file__).parents[2] / "docs" / "algorithms.md"
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def _values(schema):
    if "anyOf" in schema:
        options = [option for option in schema["anyOf"] if option.get("type") != "null"]
        return " or ".join(map(_values, options))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    bounds = [f"{sign} {schema[key]:.10g}" for key, sign in _BOUNDS.items() if key in schema]
    return " ".join([schema["type"], ", ".join(bounds)]).strip()


def _parameters(schema):
    rows = []
    for name, field in schema["properties"].items():
        default = "required" if name in schema.get("required", ()) else field.get("default")
        shown = "" if default is None else json.dumps(default).strip('"')
        rows.append([f"`{name}`", _values(field), shown, field["description"]])
    return _table(["Parameter", "Values", "Default", "Meaning"], rows)


def sections():
    entries = offline.algorithms()
    overview = [
        [
            f"[`{entry['name']}`](#{entry['name']})",
            ", ".join(entry["data"]),
            "any" if "manhattan" in entry["metrics"] else "with means",
            "yes" if entry["weights"] else "no",
            entry["cost"],
        ]
        for entry in entries
    ]
    return {
        "overview": _table(["Algorithm", "Data", "Metrics", "Weights", "Cost"], overview),
        "options": _parameters(offline.Options.model_json_schema()),
        "parameters": "\n\n".join(
            f"### {entry['name']}\n\n{entry['summary']}\n\n{_parameters(entry['params'])}"
            for entry in entries
        ),
    }


def refreshed(page):
    """The page with each generated section written again."""
    for name, text in sections().items():
        start, end = f"<!-- generated: {name} -->\n", "\n<!-- end -->"
        before, after = page.split(start)
        page = before + start + text + after[after.index(end) :]
    return page


def mentioned(page):
    """Every word that the page sets as code."""
    return {word for span in re.findall("`([^`\n]+)`", page) for word in re.findall(r"\w+", span)}


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text("utf-8")), "utf-8")
