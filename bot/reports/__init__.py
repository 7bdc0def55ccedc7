"""The cluster behind an answer. Reports are data; views word them."""
