"""What is done to points before a model sees them. `stage` puts the steps together."""
