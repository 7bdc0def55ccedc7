"""The answer to each report, as a page, as JSON data and as CSV rows."""
