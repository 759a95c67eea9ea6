"""Getting alerts to people who are not looking at the page."""
