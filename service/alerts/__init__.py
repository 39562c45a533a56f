"""Events and incidents for the operator: the webhook, and the count of open incidents."""
