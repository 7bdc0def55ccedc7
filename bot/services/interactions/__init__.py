"""Answers what people do in Slack.

Everything comes in through `Interactions`, in `commands`. It asks `access` what may be shown there, and turns a failure
into a reply. `answers` puts a command to each cluster (`cluster_answers`) and makes one reply of the results. `actions`
does what a button stands for, `home` gathers the Home tab, and `threads` finds what a mention's thread is about.
`forecasts` keeps the answers to `what-if`, so that a repeated one is simulated once.
"""
