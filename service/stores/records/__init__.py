"""Small records beside the logs: keys, and what is known of alerts."""
