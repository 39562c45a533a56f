"""A job from request to answer: plan, reduce, run, result."""
