"""The commands that people type, in Slack and in a terminal.

`grammar` defines each command and its options once, as a function that returns a request. `parser` and `spelling`
turn words into a call of that function, and `slash` does so for text from Slack, once `sentences` has made a
command of any ordinary sentence. `notes` says which of the options given had no effect. `questions` and `fit` answer
the requests that are about the cluster, and `targets` finds the namespace, workload or pod that a request names.
"""
