"""A visual memory for robots. The names in `__all__` are the library's public surface."""

from pkgutil import extend_path

# The generated msg, srv and action packages may be installed apart from these sources.
__path__ = extend_path(__path__, __name__)
