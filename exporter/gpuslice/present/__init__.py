"""What people read: sentences, shell steps and HTML."""
