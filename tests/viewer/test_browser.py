"""The live viewer, as a person uses it, in headless Chromium."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from small_runs import train

playwright = pytest.importorskip("playwright.sync_api", reason="the dev extra has Playwright")
expect = playwright.expect
expect.set_options(timeout=60_000)

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
pytestmark = pytest.mark.skipif(
    not BROWSER, reason="needs chromium on PATH, such as from `apt-get install chromium`"
)

MARKUP = "<img src=x onerror=alert(1)>"
TASK = f"""
name: "<b>{MARKUP}"
robot: go1
metrics: {{lin_vel_error: {{}}}}
terrain: {{levels: 3, columns: 5, border: 1}}
fuse: false
commands:
  "<i>tall": {{func: uniform, range: [0.2, 0.35], unit: <u>m, measured: base_height}}
rewards:
  "{MARKUP}": {{func: tilt, weight: -1}}
"""


@contextmanager
def viewer(*keys):
    """Yields its address. Ctrl-C must stop it without a traceback."""
    program = "import sys, gpusim.cli; sys.exit(gpusim.cli.main())"
    command = [sys.executable, "-c", program, "play", "live=true", "port=0", *keys]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, **pipes) as process:
        try:
            printed = ""
            while not (found := re.search(r"Open (http://127\.0\.0\.1:\d+)", printed)):
                printed += (line := process.stdout.readline())
                assert line, printed
            yield found[1]
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[0]
            assert process.returncode == 130
        finally:
            process.kill()


@contextmanager
def browser():
    """It can reach nothing but the loopback address. WebGL on a CPU would take minutes."""
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += ["--disable-gl-drawing-for-tests", "--disable-quic"]
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=BROWSER, args=flags)
        context = chromium.new_context(viewport={"width": 700, "height": 600})
        context.set_default_timeout(60_000)
        yield context
        chromium.close()


def open_tab(context, address):
    page = context.new_page()
    page.goto(address)
    expect(cell(page, "status", "task")).to_be_visible()
    return page


def cell(page, table, row, column=1):
    rows = page.get_by_role("table", name=table, exact=True).get_by_role("row")
    named = rows.filter(has=page.get_by_role("cell", name=row, exact=True))
    return named.get_by_role("cell").nth(column)


def box(page, label):
    return page.get_by_text(label, exact=True).locator("xpath=following::input[1]")


def type_in(page, label, text):
    """Key by key, over what is there."""
    box(page, label).select_text()
    box(page, label).press_sequentially(text, delay=30)


def click(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def test_a_person_steers_pauses_resets_and_topples_a_robot_from_two_tabs(tmp_path):
    (tmp_path / "task.yaml").write_text(TASK)
    run = train(tmp_path / "<s>run", f"task={tmp_path / 'task.yaml'}", "backend=mujoco")
    keys = [f"run={run.folder}", "backend=mujoco", "policy=zero", "command=[0.3,0,-0.2]"]
    with viewer(*keys) as address, browser() as context:
        page = open_tab(context, address)
        forward = cell(page, "velocity", "forward")
        expect(forward).to_have_text("+0.30 m/s")
        expect(cell(page, "velocity", "yaw rate")).to_have_text("-0.20 rad/s")
        expect(cell(page, "velocity", "forward", 2)).to_have_text(re.compile(r"[+-]0\.0\d m/s"))
        expect(cell(page, "<i>tall", "value", 2)).to_have_text(re.compile(r"\+0\.2\d <u>m"))
        expect(cell(page, "feet", "FR_foot").locator("rect")).to_have_count(1)
        click(page, "Pause")
        expect(cell(page, "status", "time")).to_contain_text("paused")
        expect(page.get_by_role("button", name="Pause")).to_be_hidden()
        expect(cell(page, "metrics", "lin_vel_error")).to_have_text(re.compile(r"0\.\d{3}"))
        paused_at = float(cell(page, "status", "time").inner_text().split()[0])

        expect(cell(page, "status", "task")).to_have_text(f"<b>{MARKUP}")
        expect(cell(page, "status", "run")).to_have_text(str(run.folder))
        expect(cell(page, "rewards", MARKUP)).to_have_text(re.compile(r"[+-]0\.\d{3}"))
        assert not page.locator("img[src=x], td b, td s, u, i").count()

        type_in(page, "forward (m/s)", "-0.5")
        expect(forward).to_have_text("-0.50 m/s")
        expect(box(page, "forward (m/s)")).to_have_value("-0.5")
        type_in(page, "forward (m/s)", "5")
        expect(forward).to_have_text("+1.00 m/s")
        expect(page.locator(".readout[role=alert]")).to_have_text(
            "5 is outside -1 to 1, so 1 is used."
        )
        type_in(page, "forward (m/s)", "nan")
        expect(page.locator(".readout[role=alert]")).to_contain_text("Until then 1 is used.")
        box(page, "forward (m/s)").clear()
        expect(box(page, "forward (m/s)")).to_have_value("1")
        sideways = cell(page, "velocity", "sideways")
        page.locator(".mantine-Slider-track").nth(1).click(position={"x": 25, "y": 2}, force=True)
        expect(sideways).to_have_text(re.compile(r"-0\.[5-9]\d m/s"))
        page.keyboard.press("End")
        expect(sideways).to_have_text("+1.00 m/s")
        expect(page.locator(".mantine-NumberInput-root").first).to_be_hidden()
        expect(box(page, "value (<u>m)")).to_have_value("")  # the task's draws stay out of it
        type_in(page, "value (<u>m)", "0,25")
        expect(cell(page, "<i>tall", "value")).to_have_text("+0.25 <u>m")

        expect(box(page, "level")).to_have_value("1")
        expect(box(page, "column")).to_have_value("1: stairs_up")
        box(page, "column").click()
        page.get_by_role("option", name="4: obstacles").click()
        expect(cell(page, "status", "episode")).to_have_text("0.00 s")
        click(page, "Step")
        expect(cell(page, "status", "episode")).to_have_text("0.02 s")
        paused_at += 0.02

        click(page, "Reset")
        expect(cell(page, "status", "episode")).to_have_text("0.00 s")
        click(page, "Step")
        expect(cell(page, "status", "episode")).to_have_text("0.02 s")
        expect(cell(page, "status", "time")).to_have_text(f"{paused_at + 0.02:.2f} s, paused")
        expect(forward).to_have_text("+1.00 m/s")

        second = open_tab(context, address)
        expect(cell(second, "status", "time")).to_have_text(f"{paused_at + 0.02:.2f} s, paused")
        click(second, "Zero the commands")
        expect(box(page, "forward (m/s)")).to_have_value("0")
        expect(forward).to_have_text("+0.00 m/s")
        second.close()

        expect(cell(page, "status", "falls")).to_have_text("0")
        type_in(page, "push (m/s)", "10")
        click(page, "Push")
        click(page, "Play")
        expect(cell(page, "status", "falls")).to_have_text(re.compile(r"1, the last at [\d.]+ s"))
