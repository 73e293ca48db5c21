import signal

import pytest
import typer

from jaxsemi.cli.signals import stopping_on_signals


class SignalsAsItDies:
    def __init__(self, number):
        self.number = number

    def __del__(self):
        signal.raise_signal(self.number)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_arrives_in_a_finaliser_still_stops_the_run(number):
    reported, before = [], signal.getsignal(number)
    with (
        pytest.raises(typer.Exit) as ended,
        stopping_on_signals(lambda computed, _: reported.append(computed)) as progress,
    ):
        progress(1, 3)
        SignalsAsItDies(number)
        progress(2, 3)
    assert (ended.value.exit_code, reported, signal.getsignal(number)) == (130, [1], before)
