"""What the tests, the benchmark and the recorder of the demo share."""
