"""What can be learned from source without running it."""
