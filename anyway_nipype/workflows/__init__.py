"""Workflow factories and running them under a plugin."""
