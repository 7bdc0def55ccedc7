"""Reads what people write in Slack as a command, or says that it cannot. No language model is involved.

`intents.toml` is the one table of what may be meant. `sentence` marks the names, sizes and times among the words,
`reading` finds the first intent that fits, and `slots` fills in its command. `mutes` reads what is to be muted, `times`
for how long, and `pasted` what the output of kubectl is about.
"""
