"""The course as a learner meets it: JupyterLab, in Chromium, on loopback."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"
PATIENCE_MS = 120_000
SETTINGS = {
    # Keeps every cell in the page, and not only those in view.
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The address of a JupyterLab on a copy of the notebooks, and its token."""
    home = tmp_path_factory.mktemp("lab")
    shutil.copytree(NOTEBOOKS, home / "course")
    for name, values in SETTINGS.items():
        path = home / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    token = secrets.token_hex()
    environment = os.environ | {
        "JUPYTER_TOKEN": token,
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--port=0"]
    command += ["--ip=127.0.0.1", "--LabApp.extension_manager=readonly"]
    with subprocess.Popen(command, cwd=home / "course", env=environment) as process:
        try:
            while not (started := list(home.glob("runtime/jpserver-*-open.html"))):
                assert process.poll() is None, "JupyterLab did not start"
                time.sleep(0.1)
            details = started[0].with_name(started[0].name.replace("-open.html", ".json"))
            yield json.loads(details.read_text())["url"], token
        finally:
            process.terminate()


@pytest.fixture
def page():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1300, "height": 1000})
        page.set_default_timeout(PATIENCE_MS)
        yield page
        browser.close()


def open_and_run(page, server, name):
    url, token = server
    page.goto(f"{url}lab/tree/{name}?reset&token={token}")
    # Until the kernel has connected, Run All only clears the cells.
    expect(page.get_by_text("(ipykernel) | Idle")).to_be_visible()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
    expect(page.locator(".jp-InputPrompt", has_text="*").first).to_be_visible()
    expect(page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)


def retype(page, cell, old, new):
    """Changes a line with the keyboard, runs the cell, and returns the line's number."""
    lines = cell.locator(".cm-line")
    cell.scroll_into_view_if_needed()
    lines.filter(has_text=old).click()
    number = next(n for n, line in enumerate(lines.all_inner_texts(), 1) if old in line)
    for key in ("End", "Shift+Home"):
        page.keyboard.press(key)
    page.keyboard.insert_text(new)
    page.keyboard.press("ControlOrMeta+Enter")
    return number


def test_a_lesson_runs_a_slider_redraws_and_a_mistake_is_blamed_on_its_line(page, server):
    open_and_run(page, server, "00_your_device.ipynb")
    cells = page.locator(".jp-CodeCell")
    errors = "[data-mime-type='application/vnd.jupyter.stderr']"
    expect(page.locator(errors)).to_have_count(0)

    explorer = cells.filter(has_text="gpulab.explore(")
    plot = explorer.locator("img.widget-image")
    explorer.locator(".noUi-handle").first.focus()
    before = plot.screenshot()
    source = plot.get_attribute("src")
    page.keyboard.press("ArrowLeft")
    expect(plot).not_to_have_attribute("src", source)
    assert plot.screenshot() != before

    kernel = cells.filter(has_text="%%cuda invert")
    line = retype(page, kernel, "1.0f - x[index]", "y[index] = 1.0f - x[indx];")
    expect(kernel.locator(errors)).to_contain_text(f"{line} | y[index] = 1.0f - x[indx];")
    expect(kernel.locator(errors)).to_contain_text("CompileError")

    retype(page, kernel, "x[indx]", "y[index] = 1.0f - x[index + 1];")
    expect(kernel).to_contain_text("Compiled for")
    check = cells.filter(has_text="gpulab.check(invert")
    retype(page, check, "gpulab.check(invert", "gpulab.check(invert, workloads.NEGATIVES)")
    expect(check).to_contain_text(f"out-of-bounds on line {line}")
