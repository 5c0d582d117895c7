"""The link from a case to its page in the user's own system."""

from dataclasses import dataclass
from urllib.parse import quote, urlsplit

_SLOT = "{case}"


@dataclass(frozen=True)
class CaseUrl:
    template: str

    def __post_init__(self) -> None:
        parts = urlsplit(self.template)
        is_web = parts.scheme in ("http", "https") and parts.hostname
        if not is_web or _SLOT not in self.template or _SLOT in parts.netloc:
            raise ValueError(
                f"--case-url is an http:// or https:// URL with {_SLOT} after its host, "
                f"such as https://ats.example.org/applications/{_SLOT}"
            )

    def of(self, case: str | None) -> str | None:
        """None for an id of one or two dots, which a browser takes for a folder however it is written."""
        if case is None or case in (".", ".."):
            return None
        return self.template.replace(_SLOT, quote(case, safe=""))
