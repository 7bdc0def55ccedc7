"""The pages that exist only in Slack: alerts, alert groups, the digest, history, mutes and help.

Those about incidents are built from what the database holds, not from the cluster. A message can therefore be built
again at any time, and that is how one that was already posted is brought up to date.
"""
