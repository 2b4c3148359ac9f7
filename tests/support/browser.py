"""Opens a page in headless Chromium."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

# Each label's corners on the screen, so that slanted ones are measured as they lie.
LABEL_FAULTS = """() => [...document.querySelectorAll(".chart")].flatMap((chart) => {
  const frame = chart.getBoundingClientRect();
  const labels = [...chart.querySelectorAll("text")]
    .filter((text) => text.textContent.trim() && !text.closest(".hoverlayer"))
    .filter((text) => text.checkVisibility({ opacityProperty: true, visibilityProperty: true }))
    .map((text) => {
      const { x, y, width, height } = text.getBBox();
      // A line's box has a pixel or more of blank above and below.
      const corners = [[x, y + 1], [x + width, y + 1], [x + width, y + height - 1], [x, y + height - 1]];
      const toScreen = (corner) => new DOMPoint(...corner).matrixTransform(text.getScreenCTM());
      return { text: text.textContent, corners: corners.map(toScreen) };
    });
  const isBeyond = (one, other) => one.corners.some((from, at) => {
    const to = one.corners[(at + 1) % 4];
    return other.corners.every(({ x, y }) => (to.x - from.x) * (y - from.y) <= (to.y - from.y) * (x - from.x));
  });
  const isOutside = ({ x, y }) =>
    x < frame.left - 1 || x > frame.right + 1 || y < frame.top - 1 || y > frame.bottom + 1;
  return labels.flatMap((label, at) => [
    ...(label.text.includes("…") || label.corners.some(isOutside) ? [`'${label.text}' is cut`] : []),
    ...labels.slice(0, at)
      .filter((other) => !isBeyond(label, other) && !isBeyond(other, label))
      .map((other) => `'${label.text}' overprints '${other.text}'`),
  ]).map((fault) => `${chart.ariaLabel}: ${fault}`);
})"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # No name resolves, so nothing can leave this machine even if the page tried.
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


def open_page(browser, path):
    """The page once it is drawn, and a list that collects its errors, dialogs and requests."""
    url = Path(path).resolve().as_uri()
    page, problems = browser.new_page(viewport={"width": 1080, "height": 900}), []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith((url, "data:", "blob:")) or problems.append(sent.url))
    page.goto(url)
    page.wait_for_selector("body[data-drawn]", timeout=90_000)
    return page, problems


def label_faults(page):
    """The labels in the charts that overprint another, leave their chart or are abridged."""
    return page.evaluate(LABEL_FAULTS)


def resize(page, width):
    """Returns once the charts are drawn for that width."""
    page.set_viewport_size({"width": width, "height": 900})
    # A frame's resize events come before its callbacks.
    page.evaluate("() => new Promise(requestAnimationFrame)")
    page.wait_for_selector("body[data-drawn]", timeout=90_000)
