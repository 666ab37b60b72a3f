"""What a person looks over: unsure messages, and the latest lessons. See docs/http.md."""
