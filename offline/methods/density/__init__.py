"""Methods that find dense regions and call the rest noise."""
