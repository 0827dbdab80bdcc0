"""What a real Jupyter kernel sends to a notebook. The tests wait for events, and time nothing."""

import contextlib
import html
import re
from dataclasses import dataclass, field

import psutil
import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

pytestmark = pytest.mark.thorough

GIVE_UP = 300
"""Seconds without an event, after which the kernel is taken to hang."""

SETUP = """
import numpy as np, stangen, warnings
warnings.simplefilter("ignore", stangen.StangenWarning)
data = stangen.design(subject=4, cond=["<b>$5", "$10 & up"], trial=5)
data["x"], noise = np.random.default_rng(1).normal(size=(2, len(data)))
data["y"] = data.x + data.subject / 2 + noise
quick = dict(chains=2, draws=100, cores=1)
model = stangen.Model("y ~ x + cond + (1 | subject); sigma ~ cond", data)
fit = model.fit(**quick)
plain = stangen.fit("y ~ x", data, **quick)
"""


@dataclass
class Cell:
    """What a notebook would hold after running it."""

    displays: list[dict[str, str]] = field(default_factory=list)
    frames: list[str] = field(default_factory=list)
    """The text of each update to a display."""
    stdout: str = ""
    stderr: str = ""
    error: str = ""

    @property
    def shown(self):
        return [bundle for bundle in self.displays if any(bundle.values())]


class Kernel:
    def __init__(self, manager, client):
        self.manager, self.client = manager, client
        self.interrupted = []  # the kernel's children at the last interrupt

    def run(self, code, *, interrupt_when=None):
        cell, by_id, request = Cell(), {}, self.client.execute(code, stop_on_error=False)
        while True:
            message = self.client.get_iopub_msg(timeout=GIVE_UP)
            content = message["content"]
            if message["parent_header"].get("msg_id") != request:
                continue
            match message["msg_type"]:
                case "status" if content["execution_state"] == "idle":
                    return cell
                case "display_data" | "execute_result":
                    cell.displays.append(content["data"])
                    by_id[content.get("transient", {}).get("display_id")] = content["data"]
                case "update_display_data":
                    by_id[content["transient"]["display_id"]].update(content["data"])
                    cell.frames.append(content["data"]["text/plain"])
                case "stream":
                    setattr(cell, content["name"], getattr(cell, content["name"]) + content["text"])
                case "error":
                    cell.error = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))
            if interrupt_when and cell.frames and interrupt_when(cell):
                self.interrupted, interrupt_when = self.children(), None
                self.manager.interrupt_kernel()

    def children(self):
        return psutil.Process(self.manager.provisioner.pid).children(recursive=True)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    # With no folder of kernels to search, the kernel is this interpreter's.
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), ip="127.0.0.1")
    manager.start_kernel(cwd=tmp_path_factory.mktemp("notebook"))
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(GIVE_UP)
        started = Kernel(manager, client)
        assert not started.run(SETUP).error
        yield started
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("model", "cond has levels <b>$5 and $10 & up"),
        ("model.priors", "at the predictors' means"),
        ("fit", "The effective sample size is below 400"),
        ("fit.summary()", "sigma is the value with cond at the reference.\nFor a parameter's"),
        ("fit.means('y', between='cond')", "Mean of y, averaged over 40 fitted rows."),
        ("fit.contrast('y', between='cond')", "$10 & up - <b>$5"),
        ("fit.hypothesis('b_x = 0')", "for an exact value: read the interval."),
        ("fit.check(by='cond')", "p_above is the share of replicates"),
        ("fit.loo()", "prediction for the same levels"),
        ("stangen.compare({'<b>a': fit, 'b': plain})", "<b>a: The effects of 'subject' are still"),
        ("stangen.recover(plain, replications=1, **quick)", "1 fit: "),
    ],
)
def test_a_result_shows_its_cautions_and_labels_whole(kernel, code, words):
    cell = kernel.run(code)
    (bundle,) = cell.shown
    assert words in html.unescape(bundle["text/html"])
    assert words in bundle["text/plain"]
    assert "<b>" not in bundle["text/html"]
    assert cell.stdout == cell.stderr == ""


def test_diagnostics_show_their_problems(kernel):
    (bundle,) = kernel.run("fit.diagnostics").shown
    problems = kernel.run("for problem in fit.diagnostics.problems: print(problem)").stdout
    assert bundle["text/plain"].splitlines() == problems.splitlines() != []


def test_an_error_shows_the_users_line_and_the_message(kernel):
    error = kernel.run("text = 'y ~ (1 | subjct)'\nstangen.Model(text, data)").error
    place, *rest = error.splitlines()
    assert "line 2" in place
    assert rest == [
        "    stangen.Model(text, data)",
        "StangenError: No column named 'subjct' in the data.",
        "  y ~ (1 | subjct)",
        "           ^^^^^^",
        "Did you mean 'subject'?",
    ]


def test_a_warning_points_at_the_users_line(kernel):
    code = """with warnings.catch_warnings(action="always", category=stangen.StangenWarning):
        stangen.Model("y ~ x", data.assign(x=data.x.shift()))"""
    assert re.search(r":2: StangenWarning: Dropped 1 .*\n +stangen.Model", kernel.run(code).stderr)


def test_a_figure_shows_once_with_or_without_pyplot(kernel):
    for before in ("", "%matplotlib inline\nimport matplotlib.pyplot as plt\n"):
        cell = kernel.run(before + "stangen.plots.trace(plain)")
        assert ["image/png" in bundle for bundle in cell.shown] == [True]
    assert kernel.run("print(plt.get_fignums())").stdout == "[]\n"


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(
    ("code", "label", "processes"),
    [
        ("model.fit(warmup=10**8, cores=1)", "Warming up", 1),
        ("plain.kfold(2, warmup=10**8, chains=1, cores=2)", "Fitting", 4),
    ],
)
def test_an_interrupt_leaves_no_bar_and_no_process(kernel, code, label, processes):
    def is_at_work(cell):
        return label in cell.frames[-1] and len(kernel.children()) >= processes

    cell = kernel.run(code, interrupt_when=is_at_work)
    assert "KeyboardInterrupt" in cell.error
    assert (len(cell.displays), cell.shown, cell.stderr) == (1, [], "")
    _, left = psutil.wait_procs([*filter(is_running, kernel.interrupted)], timeout=30)
    assert not any(map(is_running, left))
    assert kernel.run("print(len(plain.model.fit(**quick).summary()))").stdout == "3\n"


def test_an_interrupted_fit_resumes_and_says_so_in_black(kernel):
    # The interrupt comes when the first chain has been kept, whatever the machine's speed.
    code = """
import signal
from unittest.mock import patch
from stangen.posterior import resuming

def stop_after_one(path, *rest, write=resuming.write_chain):
    if path.name.endswith("-2.chain"):
        signal.raise_signal(signal.SIGINT)
    write(path, *rest)

with patch.object(resuming, "write_chain", stop_after_one):
    plain.model.fit(**quick, output="fit.nc")
"""
    stopped = kernel.run(code)
    assert "KeyboardInterrupt" in stopped.error
    assert stopped.stdout.startswith("Stopped: 1 of 2 chains is kept")
    resumed = kernel.run("""again = plain.model.fit(**quick, output="fit.nc")
print(again.summary().equals(plain.summary()))""")
    assert re.fullmatch(r"Resuming: 1 of 2 chains .*\nTrue\n", resumed.stdout)
    assert stopped.stderr == resumed.stderr == ""
