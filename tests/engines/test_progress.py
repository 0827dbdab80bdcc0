import io
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from stangen.engines.progress import progress_bar


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def use_terminal(monkeypatch):
    def use():
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys, "stderr", Terminal())
        return sys.stderr

    return use


def test_a_pipe_sees_nothing(capsys):
    with progress_bar(2, "Fitting", enabled=True) as advance_to:
        advance_to(1)
    assert capsys.readouterr() == ("", "")


def test_a_terminal_sees_the_share_that_is_done(use_terminal):
    terminal = use_terminal()
    with progress_bar(2, "Fitting", enabled=False) as advance_to:
        advance_to(1)
    assert terminal.getvalue() == ""
    with progress_bar(4, "Fitting", enabled=True) as advance_to:
        advance_to(3)
    assert "75%" in terminal.getvalue()


def test_threads_share_one_display(use_terminal):
    terminal = use_terminal()
    together = threading.Barrier(3)

    def work(number):
        with progress_bar(1, f"[/fit {number}]", enabled=True):
            together.wait(30)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    shown = terminal.getvalue()
    assert all(f"[/fit {number}]" in shown for number in range(3))
    hide_cursor, show_cursor = "\x1b[?25l", "\x1b[?25h"
    assert shown.count(hide_cursor) == shown.count(show_cursor) == 1
    assert sys.stderr is terminal


def test_a_notebook_gets_one_display_that_is_cleared(monkeypatch):
    display = Mock()
    monkeypatch.setitem(sys.modules, "IPython", Mock())
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    with progress_bar(2, "Fitting", enabled=True) as advance_to:
        advance_to(1)
    display.display.assert_called_once()
    display.display.return_value.update.assert_called_with(
        {"text/plain": "", "text/html": ""}, raw=True
    )
