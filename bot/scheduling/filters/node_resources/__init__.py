"""NodeResourcesFit.

`fit` is the filter, `explain` words a shortage, `requests` tells where a request comes from, and `lower` cuts one.
"""
