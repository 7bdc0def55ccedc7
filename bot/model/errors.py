"""The failures that a person can act on. Each message is one line that names the cause and the mend."""


class ExpectedError(Exception):
    """Shown to the user as it is, without a traceback."""


class UsageError(ExpectedError):
    """A command that cannot be understood or carried out as typed."""


class SettingError(ExpectedError):
    """A missing or wrong setting."""


class InputError(ExpectedError):
    """A dump or manifest that cannot be read."""


class YamlError(ExpectedError):
    """YAML that cannot be read. It quotes no value, since that may be a token. The caller adds the file's name."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(f"{cause} (line {line})" if line else cause)


class YamlOverLimit(YamlError):
    """YAML that may be valid, but nests too deeply or expands too far."""


class ClusterError(ExpectedError):
    """The API server refused, or did not answer. `status` is 0 when there was no answer."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class StoreError(ExpectedError):
    """The database is unreachable or unusable."""


class StoreAway(StoreError):
    """The database server does not answer. That is an outage, where a refusal would be a wrong setting."""
