"""Speed and memory on a large cluster. Each figure is printed beside a baseline from the same run.

Run it as `make bench NODES=1000`, on Linux. docs/performance.md says what each line means.
"""
