"""The `why-pending` command in a terminal.

`main` picks the command and turns its end into an exit code. `reports` runs the commands that Slack has too, which are
defined in `bot.commands`; `fit`, `check` and `running` define those that only a terminal has. `sources` reads the
cluster or a dump, and `output` prints an answer. `console` stands in for Slack in a dry run and in the `demo`.
"""

import gc

# Nearly all that a command imports and reads is kept, so frequent collection would only cost time.
gc.set_threshold(200_000)
