"""Gives large agents a short idle window, as they have the most to give back.

[rules.python-rule.settings]
megabytes = 1000    # an agent over this size ...
minutes = 10        # ... sleeps after this long
"""

import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.advice import Verdict, Verdict_IdleWindow, Verdict_NoOpinion
from wit_world.imports.panes import Pane
from wit_world.imports.types import SettingsError

# The host makes a new `Advice` for each call, so the settings are kept here.
SETTINGS = {"megabytes": 1000, "minutes": 10}


class Advice(exports.Advice):
    def configure(self, settings: str) -> None:
        for key, value in json.loads(settings).items():
            if key not in SETTINGS:
                raise Err(SettingsError([key], f"the keys are {', '.join(SETTINGS)}"))
            if type(value) is not int or not 0 <= value <= 1_000_000:
                raise Err(SettingsError([key], "write a whole number up to 1000000"))
            SETTINGS[key] = value

    def judge(self, pane: Pane) -> Verdict:
        if pane.memory() > SETTINGS["megabytes"] * 1_000_000:
            return Verdict_IdleWindow(SETTINGS["minutes"] * 60_000)
        return Verdict_NoOpinion()
