"""What the words of a refusal suggest. They are the weakest sign, and count only where nothing firmer decides."""

import re

_THROTTLE = re.compile(r"rate[ _-]?limit|too many requests|throttl|slow down|quota exceeded", re.I)
_CREDENTIALS = re.compile(
    r"unauthori[sz]ed|unauthenticated|authenticat|authori[sz]ation|bearer|api[ _-]?key|credential|oauth"
    r"|\b(?:access|auth|api|invalid|missing|expired|unknown|revoked|bad|wrong|valid|no)[ _-]?(?:token|jwt)"
    r"|token[ _](?:is |was |has )?(?:required|missing|invalid|expired|revoked|not[ _](?:found|provided|valid|recogni))"
    r"|(?:access|secret|license|subscription)[ _-]?key|auth(?:[ _-]required|[ _-]failed)|insufficient[ _](?:scope|perm)"
    r"|(?:log|sign)[ _-]?in[ _](?:is )?required|not (?:logged|signed) in|(?:please|must) (?:log|sign)[ -]?in"
    r"|未授权|未登录|认证失败|鉴权|身份验证",
    re.I,
)


def names_throttling(text: str) -> bool:
    """Whether a refusal's text speaks of a rate limit or a quota."""
    return _THROTTLE.search(text) is not None


def names_credentials(text: str) -> bool:
    """Whether a refusal's text speaks of a token, a key or signing in."""
    return _CREDENTIALS.search(text) is not None
