"""Whose token the bot holds, and what that may do."""

from typing import NamedTuple

from slack_sdk.web import SlackResponse

from bot.slack.errors import header

NEEDED_SCOPES = ("commands", "chat:write")


class Identity(NamedTuple):
    team: str  # its name
    scopes: frozenset[str] | None  # None if Slack did not say
    url: str = ""  # of the workspace
    is_org_wide: bool = False  # the app is installed in a whole Enterprise organisation
    team_id: str = ""
    enterprise_id: str = ""
    user_id: str = ""  # the bot's own
    expires: bool = False

    @classmethod
    def of(cls, auth_test: SlackResponse) -> "Identity":
        granted = header(auth_test.headers, "X-OAuth-Scopes")
        return cls(
            team=auth_test.get("team") or "",
            scopes=None if granted is None else frozenset(scope.strip() for scope in granted.split(",")),
            url=auth_test.get("url") or "",
            is_org_wide=bool(auth_test.get("is_enterprise_install")),
            team_id=auth_test.get("team_id") or "",
            enterprise_id=auth_test.get("enterprise_id") or "",
            user_id=auth_test.get("user_id") or "",
            expires=bool(auth_test.get("expires_in")),
        )

    def lacks(self, *scopes: str) -> list[str]:
        """Those of the scopes that it surely does not have."""
        return [scope for scope in scopes if self.scopes is not None and scope not in self.scopes]

    def has_scope(self, scope: str) -> bool:
        return self.scopes is not None and scope in self.scopes
