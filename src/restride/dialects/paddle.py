"""Paddle's layout API, on any library's array."""

from restride._dialects.publish import publish as _publish

_publish(__name__)
