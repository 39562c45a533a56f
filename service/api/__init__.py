"""The HTTP API. A route parses, calls and returns; exceptions become HTTP in `problems`."""
