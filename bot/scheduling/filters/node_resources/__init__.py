"""NodeResourcesFit: the filter (`fit`), the words for a shortage (`explain`), and the pod's own `requests`."""
