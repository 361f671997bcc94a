"""ONNX's operators that move data, on any library's array."""

from restride._dialects.publish import publish as _publish

_publish(__name__)
