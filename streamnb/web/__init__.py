"""The HTTP API and the review page, as an ASGI application. See docs/http.md."""
