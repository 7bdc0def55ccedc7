"""Keeps incidents, mutes and the outbox in SQLite or PostgreSQL, so that they outlive the process.

A `Database` hands out transactions, each as the `Records` of one cluster, and holds the lease that lets one replica at
a time scan and post. `tables` maps the plain classes of `bot.incidents` to the schema. No other package imports
SQLAlchemy, and its errors leave this one as `StoreError`.
"""
