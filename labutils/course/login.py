"""The login of `labutils lab`. Jupyter's server loads it by name."""

import secrets
from typing import TYPE_CHECKING

from jupyter_server.auth.identity import PasswordIdentityProvider

if TYPE_CHECKING:
    from jupyter_server.serverapp import ServerApp


class TokenRequired(PasswordIdentityProvider):
    """Keeps the user's own token or password, and makes a token where their settings give none.

    A token on the command line would also override the settings, but every user could read it.
    """

    def validate_security(
        self, app: "ServerApp", ssl_options: dict[str, object] | None = None
    ) -> None:
        if not self.token:
            self.token = secrets.token_hex(24)
            self.token_generated = True  # so the server prints it
        super().validate_security(app, ssl_options)
