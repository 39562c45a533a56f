"""Each broker's source and sink. A module is imported only when an address names it."""
