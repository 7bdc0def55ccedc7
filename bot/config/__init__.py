"""Settings: what they are, how their values are written, and where they come from."""

from bot.config.load import load_settings, variable
from bot.config.settings import Route, Settings
from bot.config.values import Address, channel_name

__all__ = ["Address", "Route", "Settings", "channel_name", "load_settings", "variable"]
