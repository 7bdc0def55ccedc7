"""Receives what people do in Slack, over Socket Mode or HTTP: `commands`, `actions` (buttons) and `events`.

Slack wants each one acknowledged within three seconds, so that comes first. `answering` then has
`services.interactions` make the answer on another thread, and sends it. A `what-if` goes on to `heavy_queue`.
No other package imports Bolt.
"""
