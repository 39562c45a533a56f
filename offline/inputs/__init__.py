"""What a job is given: its data, the options, and the features encoded from both."""
