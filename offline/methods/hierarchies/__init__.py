"""Methods that merge or split clusters into a hierarchy."""
