"""The group-level steps as plain functions from folders to folders."""
