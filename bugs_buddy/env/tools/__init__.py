"""The tools that an agent investigates with, one to a file."""
