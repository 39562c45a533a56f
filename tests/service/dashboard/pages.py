"""Points to show, and ways to read the page."""

import csv

import numpy as np
from playwright.sync_api import expect

CORNERS = np.array([[0, 0], [10, 0], [0, 10]])


def three_groups(count=300, seed=0):
    """Point i lies in the group i % 3."""
    return CORNERS[np.arange(count) % 3] + np.random.default_rng(seed).normal(0, 0.2, (count, 2))


def create(api, name, points, **settings):
    api.put(f"/v1/streams/{name}", json=settings).raise_for_status()
    send(api, name, points)


def send(api, name, points):
    rows = points.tolist() if isinstance(points, np.ndarray) else points
    api.post(f"/v1/streams/{name}/points", json=rows).raise_for_status()


def card(scope, title):
    return scope.get_by_role("region", name=title, exact=True)


def poll_now(page):
    """Spares a test the page's rest between two looks at the server."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def cut_off(elements):
    """The texts of those that are clipped, or reach beyond the window."""
    return elements.evaluate_all(
        """all => all.filter(e => e.scrollWidth > e.clientWidth + 1
            || e.getBoundingClientRect().right > innerWidth).map(e => e.textContent)"""
    )


def figure(scope, expression):
    """Something of the first Plotly chart in `scope`, which `expression` calls `plot`."""
    return scope.locator(".js-plotly-plot").first.evaluate(f"plot => {expression}")


def pixel_at(scope, x, y):
    """The position on the scatter's canvas of a place in the data."""
    (left, right), (bottom, top) = figure(
        scope, "[plot.layout.xaxis.range, plot.layout.yaxis.range]"
    )
    box = scope.locator("canvas").bounding_box()
    return {
        "x": box["width"] * (x - left) / (right - left),
        "y": box["height"] * (top - y) / (top - bottom),
    }


def colours_at(scope, places=CORNERS):
    """The red, green and blue painted at each place; zeros where there is no paint."""
    read = "(canvas, {x, y}) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"
    found = [
        scope.locator("canvas").evaluate(read, pixel_at(scope, *map(float, p))) for p in places
    ]
    return np.array([rgba[:3] for rgba in found])


def downloaded_rows(page, button):
    with page.expect_download() as download:
        button.click()
    with download.value.path().open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


DROP = """([name, bytes, size]) => {
    const dataTransfer = new DataTransfer();
    const file = new File([new Uint8Array(bytes)], name);
    if (size) Object.defineProperty(file, "size", {value: size});
    dataTransfer.items.add(file);
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def drop(page, name, content, size=None):
    page.evaluate(DROP, [name, list(content), size])
    return page.get_by_role("dialog")


def run(page, letter, algorithm, **fields):
    form = page.get_by_role("form", name=f"Run {letter}")
    form.get_by_label("Algorithm").select_option(algorithm)
    for name, value in fields.items():
        form.get_by_label(name, exact=True).fill(str(value))
    form.get_by_role("button", name="Run").click()
    return form


def result(page, letter, algorithm, **fields):
    run(page, letter, algorithm, **fields)
    found = card(page, f"Result {letter}")
    # The first job waits for its worker, which may have to compile.
    expect(found.get_by_role("heading").first).to_contain_text(algorithm, timeout=200_000)
    return found
