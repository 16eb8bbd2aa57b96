"""Errors that a user can mend, each with its BIDS App exit code."""


class AnywayError(ValueError):
    """Its message names the file, subject or option at fault, and the remedy."""

    exit_code = 1


class InvalidDatasetError(AnywayError):
    exit_code = 16


class NothingSelectedError(AnywayError):
    exit_code = 18


class UsageError(AnywayError):
    exit_code = 64


class DataError(AnywayError):
    exit_code = 65


class MissingInputError(AnywayError):
    exit_code = 66


class OutputError(AnywayError):
    exit_code = 73
